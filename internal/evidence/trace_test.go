package evidence

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/fakeapi"
)

func TestPodsThatAreReplacedAtEachCrashShareALaneAndKeepTheirLog(t *testing.T) {
	play(t, func(s *scene) {
		s.serveLogs(func(string, *http.Request) io.Reader {
			return strings.NewReader("flag provided but not defined: -rank\nUsage of worker:\n" + strings.Repeat("  -option\n", 50))
		})
		owner := fakeapi.StatefulSet(1)
		for round := range 21 {
			pod := fakeapi.Pod(owner, "1", fakeapi.Unready)
			pod.UID = types.UID(fmt.Sprint(round))
			event := fakeapi.Warning(pod, "Odd", "it is odd")
			event.Name, event.LastTimestamp = fmt.Sprint("odd-", round), metav1.Now()
			s.put(pod, event)
			s.put(fakeapi.With(pod, exited(3, "no rank")))
			s.api.Delete(pod)
			time.Sleep(time.Second)
		}
		files := s.fail()
		s.Expect(files.likely()).To(And(
			ContainSubstring("Pod db-1 crashed 21 times"), ContainSubstring("exited 3: no rank"), ContainSubstring("not defined: -rank")))
		s.Expect(strings.Count(files.file("report.html"), `<div class="lane">`)).To(Equal(1))
		s.Expect(files.file("report.html")).To(ContainSubstring("deleted · 21 pods"))
		s.Expect(strings.Count(files.trace(), "it is odd")).To(Equal(1))
		s.Expect(files.trace()).To(And(ContainSubstring("it is odd ×21"), ContainSubstring("no rank ×21")))
		s.Expect(files.file("events.txt")).To(HaveSuffix("Pod shop/db-1  Odd: it is odd (21 times)\n"))
		s.Expect(strings.Count(files.file("crashes.txt"), "exited 3: no rank\n    | flag provided")).To(Equal(21))
		s.Expect(files.file("db-1-app.crash.log")).To(HavePrefix("flag provided but not defined: -rank\nUsage"))
		s.Expect(files.file("failedpods.json")).To(Equal("[]\n"))
		s.Expect(files.notes()).To(BeEmpty())
	})
}

func TestTheTraceIsInOrderOfTime(t *testing.T) {
	play(t, func(s *scene) {
		const spec = `{"f:spec": {"f:replicas": {}, "f:template": {"f:spec": {"f:containers": {"k:{\"name\":\"app\"}": {"f:image": {}}}}}}}`
		s.by("creating")
		s.put(managed(fakeapi.Deployment(1), "test", spec))
		s.put(managed(fakeapi.Widget("w", nil, map[string]any{"size": int64(1)}, nil), "test", `{"f:spec": {}}`))
		s.put(fakeapi.Pod(nil, "a"))
		target := conn.Address{Kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), Namespace: fakeapi.Namespace, Name: "web"}
		s.recorder.Attempt("1").Began(s.cluster, target)
		time.Sleep(time.Second)
		s.recorder.Attempt("1").Saw(s.cluster, target, workload.State{Exists: true, Running: true, Desired: 1, Ready: 1})
		time.Sleep(time.Second)

		s.by("upgrading")
		upgraded := fakeapi.With(fakeapi.Deployment(1), func(d *appsv1.Deployment) { d.Spec.Template = fakeapi.Template("v2") })
		s.put(managed(upgraded, "operator", spec))
		s.put(managed(fakeapi.Widget("w", nil, map[string]any{"size": int64(2)}, nil), "scaler", `{"f:spec": {"f:size": {}}}`))
		s.api.Delete(upgraded)
		files := s.fail()
		s.Expect(strings.Split(strings.TrimSpace(files.trace()), "\n")).To(HaveExactElements(
			"0.0s  1 creating",
			"0.0s Deployment web created by test",
			"0.1s Widget w created by test",
			"0.2s Pod a ready",
			"1.3s assertion Deployment web: 1 of 1 ready (after 1s)",
			"2.3s  2 upgrading",
			"2.3s Deployment web changed by operator", "spec.template.spec.containers[app].image: v1 → v2",
			"2.4s Widget w changed by scaler", "spec.size: 1 → 2",
			"2.5s Deployment web deleted"))
		s.Expect(files.file("changes.txt")).To(ContainSubstring("Widget shop/w  changed by scaler\n    - spec.size: 1 -> 2\n"))
		s.Expect(files.file("workloads.yaml")).To(ContainSubstring("kind: Widget"))
	})
}

func TestACustomObjectOutsideTheNamespacesIsFollowedOnceAsserted(t *testing.T) {
	play(t, func(s *scene) {
		s.recorder.Unwatch(s.cluster, fakeapi.Namespace)
		s.recorder.Begin("2")
		s.put(fakeapi.Widget("w", nil, map[string]any{"size": int64(1)}, nil), fakeapi.Widget("other", nil, nil, nil))
		kind := schema.GroupVersionKind{Group: "example.io", Version: "v1", Kind: "Widget"}
		s.recorder.Attempt("2").Began(s.cluster, conn.Address{Kind: kind, Namespace: fakeapi.Namespace, Name: "w"})
		time.Sleep(time.Second)
		s.put(fakeapi.Widget("w", nil, map[string]any{"size": int64(2)}, nil))
		s.Expect(s.fail().trace()).To(And(ContainSubstring("spec.size: 1 → 2"), Not(ContainSubstring("created")), Not(ContainSubstring("other"))))
	})
}

func TestTheLikelyCauseIsTheOneThatTheMessageNames(t *testing.T) {
	for message, want := range map[string]string{
		"pod db-0-1 is stuck, and so is db-0":       "Pod db-0-1: ErrImagePull",
		"pod db-0 crashed":                          "Pod db-0: CrashLoopBackOff",
		"web: cannot create a Service: it is taken": "Widget shop/web: FailedCreate",
		"something else":                            "Pod db-0: CrashLoopBackOff",
	} {
		play(t, func(s *scene) {
			s.put(fakeapi.Pod(nil, "db-0", fakeapi.CrashLooping(3)), fakeapi.Pod(nil, "db-0-1", fakeapi.Waiting("ErrImagePull", "no such image")))
			s.failure.Message = "Widget shop/web\n" + message
			s.recorder.Attempt("1").Saw(s.cluster, conn.Address{BySelector: true, Namespace: fakeapi.Namespace, Selector: "app=web"}, workload.State{
				Subject: "Widget shop/web", Problems: []workload.Cause{{Reason: "FailedCreate", Message: "cannot create a Service: it is taken"}},
			})
			s.Expect(s.fail().likely()).To(ContainSubstring("Likely cause: " + want))
		})
	}
}

func TestTheOperatorsLogIsCutToTheSpecAndLedByItsErrors(t *testing.T) {
	play(t, func(s *scene) {
		time.Sleep(time.Hour)
		s.failure.Began = time.Now()
		s.asked.Named = []any{kube.Selector(fakeapi.Namespace, "app=web")}
		s.put(fakeapi.Pod(nil, "manager-a"), fakeapi.Pod(nil, "manager-b", fakeapi.Restarted(1, fakeapi.Epoch, time.Second)), fakeapi.Deployment(0))
		lease := func(name, holder string, renewed time.Time) coordinationv1.Lease {
			return coordinationv1.Lease{ObjectMeta: fakeapi.Meta(name, nil), Spec: coordinationv1.LeaseSpec{
				HolderIdentity: ptr.To(holder + "_1f0c"), RenewTime: &metav1.MicroTime{Time: renewed}, LeaseDurationSeconds: ptr.To[int32](15),
			}}
		}
		s.serve("leases", coordinationv1.LeaseList{Items: []coordinationv1.Lease{lease("new", "manager-b", time.Now()), lease("old", "manager-a", fakeapi.Epoch)}})
		const ours = `{"level":"error","msg":"cannot create","namespace":"shop"}`
		s.serveLogs(func(pod string, r *http.Request) io.Reader {
			since, _ := time.Parse(time.RFC3339, r.URL.Query().Get("sinceTime"))
			log := ""
			if since.Before(fakeapi.Epoch.Add(time.Minute)) {
				log = "panic: an hour ago\n"
			}
			if pod == "manager-b" && !r.URL.Query().Has("previous") {
				log += strings.Repeat(ours+"\n", 3) + "E0101 01:00:00 cannot sync other/web\nE0101 01:00:00 cannot sync web\n" + strings.Repeat("synced shop/web\n", 3000)
			}
			return strings.NewReader(log)
		})
		files := s.fail()
		s.Expect(files.file("manager-b-app.log")).To(HavePrefix("[allpods: its errors that name the spec's namespaces or objects]\n" +
			ours + " (3 times)\nE0101 01:00:00 cannot sync web\n[allpods: the log]\n[allpods: cut to the last 2000 lines]\nsynced"))
		s.Expect(files.file("manager-a-app.log")).To(Equal("[allpods: nothing was logged since the spec began]\n"))
		s.Expect(files.file("manager-b-app.previous.log")).To(Equal("panic: an hour ago\n"))
		s.Expect(files.likely()).To(ContainSubstring("Errors about this spec in manager-b (leader) · app" + ours))
		s.Expect(files.file("report.html")).NotTo(ContainSubstring("manager-a (leader)"))
		s.Expect(files.file("leases.yaml")).To(And(ContainSubstring("# held by pod manager-b\n"), ContainSubstring("# expired; last held by pod manager-a\n")))
	})
}

func TestOutsideTheSpecsNamespacesOnlyWhatServesCoveredPodsIsSaved(t *testing.T) {
	play(t, func(s *scene) {
		s.recorder.Unwatch(s.cluster, fakeapi.Namespace)
		s.recorder.Begin("2")
		s.asked.Named = []any{kube.Selector(fakeapi.Namespace, "app=web")}
		s.put(fakeapi.Pod(nil, "manager", func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "web"}}}}
		}))
		var services corev1.ServiceList
		var endpoints discoveryv1.EndpointSliceList
		var claims corev1.PersistentVolumeClaimList
		for _, name := range []string{"web", "bystander"} {
			meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}}
			services.Items = append(services.Items, corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": name}}})
			endpoints.Items = append(endpoints.Items, discoveryv1.EndpointSlice{ObjectMeta: meta})
			claims.Items = append(claims.Items, corev1.PersistentVolumeClaim{ObjectMeta: meta})
		}
		s.serve("services", services)
		s.serve("endpointslices", endpoints)
		s.serve("persistentvolumeclaims", claims)
		files := s.fail()
		s.Expect(files.file("services.yaml")).To(And(ContainSubstring("kind: Service\n"), ContainSubstring("kind: EndpointSlice\n")))
		s.Expect(files.file("claims.yaml")).To(ContainSubstring("kind: PersistentVolumeClaim\n"))
		s.Expect(files.file("")).NotTo(ContainSubstring("bystander"))
	})
}

func TestRoutineEntriesAreFoldedAroundAnEdit(t *testing.T) {
	play(t, func(s *scene) {
		for i := range int64(8) {
			s.put(fakeapi.Widget("w", nil, map[string]any{"size": i / 4}, map[string]any{"count": i}))
		}
		s.Expect(s.fail().file("report.html")).To(MatchRegexp(
			`(?s)<details class="routine"><summary>3 routine entries: status changed.*</div></details>\n<div class="entry change">.*spec.size.*3 routine entries`))
	})
}

func TestAnUnwatchedPodThatIsGoneIsNotDrawnAsReady(t *testing.T) {
	play(t, func(s *scene) {
		time.Sleep(time.Minute)
		pod := workload.PodState{Namespace: "elsewhere", Name: "manager", UID: "gone", Ready: true}
		s.recorder.Attempt("1").Saw(s.cluster, conn.Address{BySelector: true, Namespace: "elsewhere", Selector: "app"}, workload.State{Running: true, Pods: []workload.PodState{pod}})
		time.Sleep(time.Minute)
		s.Expect(s.fail().file("report.html")).To(And(
			ContainSubstring(`"bar ready" style="left:50.00%;width:0.00%"`), ContainSubstring("not seen again"), ContainSubstring("1 unseen.")))
	})
}
