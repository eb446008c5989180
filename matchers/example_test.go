package matchers_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

// The examples run against an API server in memory, and print each failure. In a suite, write Expect for g.Expect.
var (
	g = NewGomega(func(message string, _ ...int) { fmt.Println(message) })

	deploy = fakeapi.Deployment(2)
	set    = fakeapi.ReplicaSet(deploy, "v1", 2)
)

func pod(name string, changes ...fakeapi.Change) *corev1.Pod {
	return fakeapi.Pod(set, name, changes...)
}

// given makes the default cluster one where deploy has two ready pods, "0" and "1", and then the given objects.
func given(objects ...fakeapi.Object) (api *fakeapi.Server, cluster *kube.Cluster) {
	api = fakeapi.New(append(fakeapi.Web(2), objects...)...)
	api.Logs = map[string]string{"web-v1-0": "cannot open /etc/app/config.yaml\n", "web-v1-1": "listening on :8080\n"}
	cluster = connect(api)
	kube.SetDefault(cluster)
	return api, cluster
}

func ExampleBeRunningWithAllPods() {
	api, _ := given()
	g.Expect(deploy).To(BeRunningWithAllPods())

	api.Put(pod("0", fakeapi.CrashLooping(3)))
	g.Expect(deploy).To(BeRunningWithAllPods().AllowingUnready(1))
	g.Expect(deploy).To(BeRunningWithAllPods().Now())
	// Output:
	// Deployment shop/web is not running with all pods: 1 of 2 ready
	//   1 pod  CrashLoopBackOff: container "app" exited 7, 3 restarts    web-v1-0 (node-0)
	//       last log lines: | cannot open /etc/app/config.yaml
	//   1 pod  ready                                                     web-v1-1 (node-1)
}

func ExampleScaleDownWithin() {
	api, _ := given(append(fakeapi.Web(1), pod("1", fakeapi.Terminating))...)
	g.Expect(deploy).To(ScaleDownWithin(50 * time.Millisecond))

	api.Delete(pod("1"))
	g.Expect(deploy).To(ScaleDownWithin(time.Minute).ToReplicas(1).Removing("web-v1-1"))
	// Output:
	// Deployment shop/web did not scale down: 1 of 1 ready, 1 terminating (timed out after 50ms)
	//   1 pod  Terminating: its grace period is 30s    web-v1-1 (node-1)
	//   1 pod  ready                                   web-v1-0 (node-0)
	//   pods outstanding: 1 to delete
}

func ExampleScaleUpWithin() {
	api, _ := given()
	g.Expect(deploy).To(ScaleUpWithin(50 * time.Millisecond))

	api.Put(fakeapi.Web(3)...)
	g.Expect(deploy).To(ScaleUpWithin(time.Minute))
	// Output:
	// Deployment shop/web did not scale up: 2 of 2 ready (timed out after 50ms)
	//   2 pods ready    web-v1-0 (node-0), web-v1-1 (node-1)
	//   no rise was seen: the count was 2 and is 2; if it scaled before this assertion began, use .ToReplicas(n)
}

func ExampleHaveReadyPods() {
	given()
	g.Expect(deploy).To(HaveReadyPods(2))
	g.Expect(kube.Selector("shop", "app=web")).To(HaveReadyPods(BeNumerically(">=", 3)).Now())
	// Output:
	// Selector "app=web" in shop does not have the expected ready pods: 2 ready
	//   2 pods ready    web-v1-0 (node-0), web-v1-1 (node-1)
	//   Expected <int>: 2 to be >= <int>: 3
}

func ExampleHaveReplacedPods() {
	api, cluster := given()
	before, err := checker.Pods(context.Background(), cluster, deploy)
	g.Expect(err).NotTo(HaveOccurred())

	api.Delete(pod("0"))
	api.Put(pod("2"))
	g.Expect(deploy).To(HaveReplacedPods(before[:1]))
	g.Expect(deploy).To(HaveReplacedPods(before).Now())
	// Output:
	// Deployment shop/web has not replaced its pods: 2 of 2 ready
	//   2 pods ready    web-v1-1 (node-1), web-v1-2 (node-2)
	//   should be gone, and still there: web-v1-1
}

func ExampleStayRunningFor() {
	given()
	g.Expect(deploy).NotTo(StayRunningFor(50 * time.Millisecond))
	// Output:
	// Deployment shop/web stayed running for 50ms, and should not: 2 of 2 ready
	//   2 pods ready    web-v1-0 (node-0), web-v1-1 (node-1)
}

func ExampleKeepReadyPods() {
	api, _ := given()
	g.Expect(deploy).To(KeepReadyPods(2).During(func() {
		api.Put(pod("2")) // the new pod is ready before the old one goes
		api.Delete(pod("0"))
		fmt.Println("rolled")
	}))
	// Output: rolled
}

func ExampleHaveNoRestarts() {
	given(pod("0", fakeapi.Restarted(1, fakeapi.Epoch, time.Second)))
	g.Expect(deploy).To(HaveNoRestarts())
	// Output:
	// Deployment shop/web is not free of restarts: 1 container in 2 pods restarted
	//   web-v1-0 container "app" (1 restart, last exited 7: Error)
	//   2 pods ready    web-v1-0 (node-0), web-v1-1 (node-1)
}

func ExampleCompleteWithin() {
	job := fakeapi.Job("import", nil)
	api, _ := given(job, fakeapi.Pod(job, "a"))
	g.Expect(job).To(CompleteWithin(50 * time.Millisecond))

	api.Put(fakeapi.Job("import", nil, batchv1.JobComplete))
	g.Expect(job).To(CompleteWithin(time.Minute))
	// Output:
	// Job shop/import did not complete: 0 of 1 pod finished (timed out after 50ms)
	//   1 pod  ready    import-a (node-a)
}

func ExampleBeGoneWithin() {
	api, _ := given(pod("0", fakeapi.Terminating))
	api.Delete(deploy, set, pod("1"))
	g.Expect(deploy).To(BeGoneWithin(50 * time.Millisecond))

	api.Delete(pod("0"))
	g.Expect(deploy).To(BeGoneWithin(time.Minute))
	// Output:
	// Deployment shop/web is not gone: it does not exist, 1 terminating (timed out after 50ms)
	//   1 pod  Terminating: its grace period is 30s    web-v1-0 (node-0)
}

func ExampleHavePodsFailingWith() {
	given(pod("0", fakeapi.Unschedulable))
	g.Expect(deploy).To(HavePodsFailingWith("Unschedulable"))
	g.Expect(deploy).To(HavePodsFailingWith("OOMKilled").Now())
	// Output:
	// Deployment shop/web has no pod failing with OOMKilled: 1 of 2 ready
	//   1 pod  Unschedulable: 0/3 nodes are available: 3 Insufficient cpu.    web-v1-0
	//   1 pod  ready                                                          web-v1-1 (node-1)
}

func ExampleHaveStatusCondition() {
	live := deploy.DeepCopy()
	live.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "Up"}}
	api, _ := given(live)
	g.Expect(deploy).To(HaveStatusCondition(appsv1.DeploymentAvailable, corev1.ConditionTrue).WithReason("Up"))

	live.Generation++
	api.Put(live)
	g.Expect(deploy).To(HaveStatusCondition("Available", "True").Now())
	// Output:
	// Deployment shop/web does not have condition Available=True: Available is True: Up, but for an older generation
}

func ExampleHaveLogged() {
	given()
	g.Expect(deploy).To(HaveLogged(ContainSubstring("listening")).InContainer("app"))
	g.Expect(deploy).To(HaveLogged(ContainSubstring("listening")).InEveryPod().Now())
	// Output:
	// Deployment shop/web has not logged a match: found in 1 of 2 pods
	//   2 pods ready    web-v1-0 (node-0), web-v1-1 (node-1)
	//   not found in web-v1-0
	//   the end of the log of web-v1-0, container "app":
	//   Expected
	//       <string>: cannot open /etc/app/config.yaml
	//   to contain substring
	//       <string>: listening
}

func ExampleMatchLive() {
	given(fakeapi.Web(3)...)
	g.Expect(deploy).To(MatchLive(HaveField("Status.Replicas", int32(3))))
	g.Expect(deploy).To(MatchLive(HaveField("Spec.Paused", true)).Now())
	// Output:
	// Deployment shop/web does not match:
	//   Value for field 'Spec.Paused' failed to satisfy matcher.
	//   Expected
	//       <bool>: false
	//   to equal
	//       <bool>: true
}

func connect(api *fakeapi.Server, opts ...kube.Option) *kube.Cluster {
	cluster, err := kube.Connect(api.Config(), opts...)
	if err != nil {
		panic(err)
	}
	return cluster
}

func ExampleMatchState() {
	given(pod("1", fakeapi.Unschedulable))
	onTwoNodes := MatchState("ready pods on two nodes", func(state workload.State) (bool, error) {
		nodes := map[string]bool{}
		for _, pod := range state.Pods {
			if pod.Standing == workload.Counted {
				nodes[pod.Node] = true
			}
		}
		return len(nodes) >= 2, nil
	})
	g.Expect(deploy).To(onTwoNodes.Now())
	// Output:
	// Deployment shop/web does not match "ready pods on two nodes": 1 of 2 ready
	//   1 pod  Unschedulable: 0/3 nodes are available: 3 Insufficient cpu.    web-v1-1
	//   1 pod  ready                                                          web-v1-0 (node-0)
}
