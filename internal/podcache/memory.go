package podcache

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// The cluster forgets what is deleted, and then "gone" looks like "misspelt", and a replacement like a pod that never
// crashed. So a connection remembers what its waits have seen. The memory is bounded, and the oldest goes first.

const (
	// maxRemembered is how many targets, sets of labels and restarts a connection remembers.
	maxRemembered = 4096
	maxCrashes    = 512
)

// History is what a connection remembers of a target. Do not change one that is shared.
type History struct {
	// Root stands for the object once it is gone. It is nil for a selector.
	Root *verdict.Controller
	// Count and Generation are those at which it was last seen running with all pods, and Previous the count before. A count may be nil.
	Count, Previous *int
	Generation      int64
	// Controllers and Pods are those that it has had. Pods is nil if there were too many.
	Controllers map[types.UID]bool
	Pods        map[string]bool
	HadPods     bool
}

func historyKey(target conn.Address) conn.Address {
	target.UID, target.Kind.Version, target.AllowNone = "", "", false
	return target
}

// Recall returns what is remembered of a target whose kind is resolved. It is the zero value if nothing is.
func (c *Cluster) Recall(target conn.Address) History {
	if known, found := c.targets.Get(historyKey(target)); found {
		return known.(History)
	}
	return History{}
}

// Remember replaces what is remembered of a target.
func (c *Cluster) Remember(target conn.Address, seen History) {
	c.targets.Add(historyKey(target), seen)
}

// noteExisted remembers a controller that no wait has asked about. A Deployment's ReplicaSets would only crowd out others.
func (c *Cluster) noteExisted(resource conn.Resource, record *verdict.Controller) {
	if record == nil || record.Owner.Kind == conn.Deployments.Kind {
		return
	}
	target := conn.Address{Kind: resource.GroupKind().WithVersion(""), Namespace: record.Namespace, Name: record.Name}
	if c.Recall(target).Root == nil {
		c.Remember(target, History{Root: record.Tombstone()})
	}
}

// NotePod remembers the labels of a pod and any crash, for those who watch pods outside a wait. It returns a crash not seen before.
func (c *Cluster) NotePod(pod *corev1.Pod) *verdict.Crash {
	c.noteLabels(pod.Namespace, pod.Labels)
	return c.noteCrash(pod)
}

type labelSet struct{ namespace, labels string }

// labelMemory holds the latest sets of labels in two halves, of which the older is dropped whole. That weighs a third
// of what a list in order of use does, which shows beside a Tracker's small records.
type labelMemory struct {
	mu           sync.Mutex
	newer, older sets.Set[labelSet]
}

func (c *Cluster) noteLabels(namespace string, podLabels map[string]string) {
	if podLabels == nil {
		return
	}
	seen, m := labelSet{namespace, labels.Set(podLabels).String()}, &c.labelSets
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer == nil || len(m.newer) == maxRemembered/2 {
		m.older, m.newer = m.newer, sets.New[labelSet]()
	}
	m.newer.Insert(seen)
}

// HasMatched reports whether a pod or a pod template that the selector matches was ever seen. Namespace "" means all.
func (c *Cluster) HasMatched(namespace string, selector labels.Selector) bool {
	c.labelSets.mu.Lock()
	all := slices.Concat(c.labelSets.newer.UnsortedList(), c.labelSets.older.UnsortedList())
	c.labelSets.mu.Unlock()
	return slices.ContainsFunc(all, func(seen labelSet) bool {
		if namespace != "" && seen.namespace != namespace {
			return false
		}
		set, _ := labels.ConvertSelectorToLabelsMap(seen.labels) // the API server has validated them
		return selector.Matches(set)
	})
}

// Crashes returns the latest crash of each pod, from old to new. The slice must not be changed.
func (c *Cluster) Crashes() []*verdict.Crash {
	c.crashesMu.Lock()
	defer c.crashesMu.Unlock()
	return c.crashes
}

func (c *Cluster) noteCrash(pod *corev1.Pod) *verdict.Crash {
	crash, recovered := verdict.CrashOf(pod, c.ServerTime(time.Now()))
	if crash == nil && !recovered {
		return nil
	}
	c.crashesMu.Lock()
	defer c.crashesMu.Unlock()
	i := slices.IndexFunc(c.crashes, func(known *verdict.Crash) bool { return known.UID == pod.UID })
	seenBefore := i >= 0 && !recovered && !crash.Follows(c.crashes[i])
	if seenBefore || i < 0 && recovered {
		return nil
	}
	if i >= 0 && crash != nil {
		crash.Log.Store(c.crashes[i].Log.Load()) // until its own has come
	}
	crashes := slices.DeleteFunc(slices.Clone(c.crashes), func(known *verdict.Crash) bool { return known.UID == pod.UID })
	if crash != nil {
		crashes = append(crashes, crash)
		slices.SortStableFunc(crashes, func(a, b *verdict.Crash) int { return a.Ended.Compare(b.Ended) })
	}
	c.crashes = crashes[max(0, len(crashes)-maxCrashes):]
	return crash
}
