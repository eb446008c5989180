package faults_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
)

// fault is one that a wait must come through with the right verdict.
type fault struct {
	name string
	// strike starts the fault. After heal, every new request works.
	strike func(*rig) (heal func())
	// loses is set if the changes made meanwhile can never be replayed.
	loses bool
	http1 bool
}

// outage is how long a fault lasts after the changes that it hides.
const outage = 2 * time.Second

var (
	tooMany     = faultproxy.Refuse(apierrors.NewTooManyRequests("too many requests, please try again later", 1))
	unavailable = faultproxy.Refuse(apierrors.NewServiceUnavailable("the server is shutting down"))
	broken      = faultproxy.Refuse(apierrors.NewInternalError(errors.New("etcdserver: leader changed")))
	// noStreaming is the answer of a server without the WatchList feature.
	noStreaming = faultproxy.Refuse(apierrors.NewInvalid(schema.GroupKind{Group: "meta.k8s.io", Kind: "ListOptions"}, "", field.ErrorList{
		field.Forbidden(field.NewPath("sendInitialEvents"), "sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled"),
	}))
)

var faults = []fault{
	{name: "dropped connections", strike: dropConnections},
	{name: "dropped HTTP 1 connections", strike: dropConnections, http1: true},
	{name: "reset requests", strike: inject(faultproxy.All, faultproxy.Reset)},
	{name: "truncated answers", strike: inject(faultproxy.All, faultproxy.Truncate)},
	{name: "truncated HTTP 1 answers", strike: inject(faultproxy.All, faultproxy.Truncate), http1: true},
	{name: "cut watches", strike: func(r *rig) func() { return repeat(r, func() { r.proxy.Cut(faultproxy.Watches()) }) }},
	{name: "410", strike: expire, loses: true},
	{name: "silent watches", strike: silence(faultproxy.Watches())},
	{name: "a silent pod watch", strike: silence(faultproxy.Watches("pods"))},
	{name: "429", strike: inject(faultproxy.All, tooMany)},
	{name: "500", strike: inject(faultproxy.All, broken)},
	{name: "502", strike: inject(faultproxy.All, faultproxy.BadGateway)},
	{name: "paged lists and 410", strike: pageAndExpire, loses: true},
	{name: "a late pod watch", strike: inject(faultproxy.Watches("pods"), faultproxy.Lag(3*time.Second))},
	{name: "a late ReplicaSet watch", strike: inject(faultproxy.Watches("replicasets"), faultproxy.Lag(3*time.Second))},
	{name: "a late Deployment watch", strike: inject(faultproxy.Watches("deployments"), faultproxy.Lag(3*time.Second))},
}

// inject also cuts the open watches, so that they meet the fault.
func inject(match faultproxy.Match, fault faultproxy.Fault) func(*rig) func() {
	return func(r *rig) func() {
		defer r.proxy.Cut(match)
		return r.proxy.Inject(match, fault)
	}
}

func silence(match faultproxy.Match) func(*rig) func() {
	return func(r *rig) func() {
		r.proxy.Silence(match)
		return func() {}
	}
}

func dropConnections(r *rig) func() { return repeat(r, r.proxy.DropConnections) }

func repeat(r *rig, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(r.Ctx)
	var loop sync.WaitGroup
	do()
	loop.Go(func() { wait.JitterUntil(do, 50*time.Millisecond, 4, true, ctx.Done()) })
	return func() {
		cancel()
		loop.Wait()
	}
}

// expire keeps the watches away until the server has forgotten where they stood.
func expire(r *rig) func() {
	readmit := inject(faultproxy.Watches(), unavailable)(r)
	return func() {
		defer readmit()
		// A quiet watch may stand at the newest version, which never expires.
		now := stage.Create(r.Stage, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "compaction-"}}).ResourceVersion
		r.lasting = append(r.lasting, r.proxy.Inject(faultproxy.Watches(), faultproxy.ExpireBefore(now)))
	}
}

// pageAndExpire gives each object a page of its own, and lets the first continue token expire.
func pageAndExpire(r *rig) func() {
	var expired atomic.Bool
	r.lasting = append(r.lasting, r.proxy.Inject(faultproxy.Lists(), func(request *http.Request, forward faultproxy.Forward) (*http.Response, error) {
		if request.URL.Query().Has("continue") && !expired.Swap(true) {
			return faultproxy.Refuse(apierrors.NewResourceExpired("the continue parameter is too old"))(request, forward)
		}
		return faultproxy.Page(1)(request, forward)
	}))
	return expire(r)
}

func TestPassingFaults(t *testing.T) {
	t.Parallel()
	for _, f := range faults {
		for name, setUp := range scenes {
			t.Run(f.name+"/"+name, func(t *testing.T) {
				r := newRig(stage.New(t), func(config *rest.Config) {
					if f.http1 {
						config.NextProtos = []string{"http/1.1"}
					}
				})
				scene := setUp(r)
				heal := f.strike(r)
				scene.change()
				time.Sleep(outage)
				heal()
				scene.check(f.loses)
			})
		}
	}
}

// It runs alone, since every other test would lose its API server too.
func TestAPIServerRestart(t *testing.T) {
	s := stage.Serial(t)
	deploy, pods := s.Played("web", stage.Unready)
	direct := s.Start(deploy, BeRunningWithAllPods()) // with no proxy, its connections are refused
	var begun []scene
	for _, setUp := range scenes {
		begun = append(begun, setUp(newRig(stage.Serial(t))))
	}

	// A new server knows nothing from before its start, so this write puts every watch behind.
	stage.Create(s, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "last"}})
	s.Must(controlPlane.Instance.(kube.APIServerRestarter).RestartAPIServer(s.Ctx))
	s.Report(stage.Ready, pods...)
	for _, scene := range begun {
		scene.change()
	}
	direct.Passes()
	for _, scene := range begun {
		scene.check(true)
	}
}
