package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// examinedPod is one pod that still exists, and what is wrong with it.
type examinedPod struct {
	pod    *corev1.Pod
	state  workload.PodState
	report workload.FailedPod
	failed bool
	named  bool
	// leader is set if it holds a Lease.
	leader bool
	// rank counts the like pods, by controller and cause, that come before it.
	rank int
}

// findings are all that is known of a failure in one cluster.
type findings struct {
	subject  Subject
	events   []corev1.Event
	examined []examinedPod
	failed   []workload.FailedPod
	lives    []*objectLife
	logs     []*containerLog
	// crashes are from old to new, and operatorPods says which of them befell a target of the suite's own.
	crashes      []*verdict.Crash
	operatorPods map[types.UID]bool
	clock        clock
}

// Collect saves the evidence of subject. It blocks until that is done or ctx ends, and keeps what it has by then.
func (f *Folder) Collect(ctx context.Context, subject Subject) {
	defer f.notePanic("the cluster")
	ctx = conn.Quiet(ctx)
	subject.noteLimits(f)
	collected := startCollectors(ctx, subject.Collectors)
	s := gather(ctx, f, subject)
	found := findings{subject: subject, events: s.events, clock: s.clock()}
	found.examined, found.failed = s.diagnose(subject.failed)
	withLogs := chooseForLogs(f, found.examined)

	// Logs and events may repeat the credentials in these objects.
	found.lives = livesOf(f, subject.followed)
	s.addFollowed(found.lives)
	for _, object := range s.objects {
		text.ConcealObject(object.Object)
	}
	for _, related := range s.related {
		text.ConcealObject(related.apiObject)
	}
	for _, examined := range slices.Concat(found.examined[:min(len(found.examined), maxYAMLPods)], withLogs) {
		text.ConcealObject(examined.pod)
	}

	// What is small and quick goes first, in case time or room runs out.
	f.writeFailedPods(found.failed)
	f.write("events", ".txt", eventsFile(s.events, s.eventsUnread))
	f.writeObjects(s, found.examined)
	found.logs = f.fetchLogs(ctx, s, withLogs, namesOf(subject, s))
	for _, witness := range subject.witnesses {
		witness.Wait()
	}
	found.crashes, found.operatorPods = s.crashesOf(subject, f.page.Began)
	for _, life := range found.lives {
		life.compare(f)
	}
	f.writeIfAny("changes", changesFile(found.lives))
	f.writeIfAny("crashes", crashesFile(found.crashes))
	f.writeCollected(collected)
	f.writeCrashLogs(found.crashes, found.logs)
	f.writeLogs(found.logs)
	f.page.describe(f, found)
}

func (f *Folder) writeIfAny(stem string, content []byte) {
	if len(content) > 0 {
		f.write(stem, ".txt", content)
	}
}

// diagnose returns the live pods, the most useful first, and every failed pod. Those of the failing assertion
// keep its verdict: they may have changed or gone since, and only it can tell an outdated pod from a good one.
func (s *clusterState) diagnose(asserted []workload.FailedPod) ([]examinedPod, []workload.FailedPod) {
	failed := map[types.NamespacedName]workload.FailedPod{}
	for _, pod := range asserted {
		failed[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod
	}
	events := byObject(s.events)
	var examined []examinedPod
	for uid, pod := range s.pods {
		found := examinedPod{pod: pod, named: s.named[uid], leader: s.leaders.Has(uid), state: verdict.Diagnose(pod, events[uid], s.nodes[pod.Spec.NodeName])}
		key := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		found.report, found.failed = failed[key]
		if !found.failed {
			found.report, found.failed = found.state.Failed()
		}
		if found.failed {
			failed[key] = found.report
		}
		examined = append(examined, found)
	}
	rank(examined)
	return examined, slices.SortedFunc(maps.Values(failed), func(a, b workload.FailedPod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// rank sorts so that any limit keeps one pod of each cause, and the suite's own, before a second of any.
func rank(examined []examinedPod) {
	slices.SortFunc(examined, func(a, b examinedPod) int {
		return cmp.Or(trueFirst(a.failed, b.failed), trueFirst(a.leader, b.leader), cmp.Compare(verdict.OutlookOf(b.state), verdict.OutlookOf(a.state)),
			cmp.Compare(b.state.Restarts, a.state.Restarts), cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	seen := map[[3]string]int{}
	for i, found := range examined {
		like := [3]string{found.pod.Namespace, found.state.ControlledBy, found.report.Reason}
		examined[i].rank = seen[like]
		seen[like]++
	}
	slices.SortStableFunc(examined, func(a, b examinedPod) int {
		return cmp.Or(trueFirst(a.failed || a.named, b.failed || b.named), cmp.Compare(a.rank, b.rank))
	})
}

func chooseForLogs(f *Folder, examined []examinedPod) []examinedPod {
	var chosen []examinedPod
	named, left := 0, 0
	for _, found := range examined {
		limit := maxHealthyPods
		if found.failed || found.named {
			limit = maxPodsPerCause
		}
		switch {
		case found.pod.Spec.NodeName == "": // it has no logs
		case found.rank < limit && found.named && named < maxPodsPerCause:
			named++ // a crowd of failed pods must not push out the operator
			chosen = append(chosen, found)
		case found.rank < limit && len(chosen) < maxLogPods:
			chosen = append(chosen, found)
		default:
			left++
		}
	}
	if left > 0 {
		f.note("The logs of %d pods are left out: at most %d pods for each cause and controller, %d if healthy, and %d in all.",
			left, maxPodsPerCause, maxHealthyPods, maxLogPods)
	}
	return chosen
}

func (f *Folder) writeFailedPods(failed []workload.FailedPod) {
	pods := append([]workload.FailedPod{}, atMost(f, failed, maxFailedPods, "failed pods are in failedpods.json")...)
	for i := range pods {
		pods[i].Reason, pods[i].Message = text.Line(pods[i].Reason), text.Clip(pods[i].Message, maxMessage)
	}
	content, _ := json.MarshalIndent(pods, "", "  ") // strings and numbers always encode
	f.write("failedpods", ".json", append(content, '\n'))
}
