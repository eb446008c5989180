// Package faults_test puts a faulty proxy between allpods and a real control plane.
// Each fault must give the right verdict or a clear error, in time, with nothing on stderr.
package faults_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/kwok"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
)

var controlPlane quietCluster

func TestMain(m *testing.M) { stage.Main(m, &controlPlane, "../conformance/testdata/crds.yaml") }

// quietCluster is a kwok cluster whose Stop fails the suite if anything was logged to stderr while it ran.
// Panics and data races do not go through os.Stderr, and so still show at once.
type quietCluster struct {
	kube.Instance
	stderr, noise *os.File
}

func (q *quietCluster) Start(ctx context.Context, progress io.Writer) (_ kube.Instance, err error) {
	if q.noise, err = os.CreateTemp("", "allpods-stderr-"); err != nil {
		return nil, err
	}
	if q.Instance, err = (kwok.Provider{}).Start(ctx, progress); err != nil {
		return nil, errors.Join(err, q.noise.Close(), os.Remove(q.noise.Name()))
	}
	q.stderr, os.Stderr = os.Stderr, q.noise
	log.SetOutput(q.noise)
	return q, nil
}

func (q *quietCluster) Stop(ctx context.Context) error {
	os.Stderr = q.stderr
	noise, err := os.ReadFile(q.noise.Name())
	if len(noise) > 0 {
		err = fmt.Errorf("FAIL: there was noise on stderr:\n%s", noise)
	}
	return errors.Join(err, q.noise.Close(), os.Remove(q.noise.Name()), q.Instance.Stop(ctx))
}

// rig is a stage with a proxy. What is under test uses faulty, and the test itself the stage's direct client.
type rig struct {
	*stage.Stage
	proxy  *faultproxy.Proxy
	faulty *kube.Cluster
	// lasting ends what a fault leaves in place after it has healed.
	lasting []func()
}

func newRig(s *stage.Stage, changes ...func(*rest.Config)) *rig {
	s.T.Helper()
	proxy := faultproxy.Start(s.T, s.Cluster.Config())
	config := proxy.Config()
	for _, change := range changes {
		change(config)
	}
	return &rig{Stage: s, proxy: proxy, faulty: s.ConnectBy(config)}
}

// watchesOfADeployment are those of itself, its ReplicaSets and its pods.
const watchesOfADeployment = 3

// awaitWatchers blocks until that many waits or Trackers of Deployments are watching.
func (r *rig) awaitWatchers(n int) {
	r.T.Helper()
	r.Eventually(r.proxy.Watching).WithArguments(faultproxy.Watches()).Should(Equal(n * watchesOfADeployment))
}

// healthyPlayed returns a Deployment that is up with one pod, whose kubelet is the test.
func healthyPlayed(s *stage.Stage, name string) (*appsv1.Deployment, *corev1.Pod) {
	s.T.Helper()
	deploy, pods := s.Played(name, stage.Ready)
	s.Expect(deploy).To(BeRunningWithAllPods())
	return deploy, pods[0]
}
