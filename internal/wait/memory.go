package wait

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// That something is absent counts only if it is known to have been there: by its UID, or because this connection has
// seen it. This file takes what the connection remembers of the target, adds what the session sees, and hands it back.

// maxNames is how many pods and how many controllers of one target are remembered.
const maxNames = 512

// recall follows the first reading.
func (s *Session) recall(ctx context.Context) error {
	s.seen = s.conn.Recall(s.address)
	known := s.seen.Root
	if known != nil && s.root.UID != "" && s.root.UID != known.UID {
		s.seen, known = podcache.History{}, nil // that was a namesake
	}
	s.before = s.seen
	s.seen.Controllers, s.seen.Pods = maps.Clone(s.seen.Controllers), maps.Clone(s.seen.Pods)
	if !s.seen.HadPods {
		s.seen.Pods = map[string]bool{}
	}
	switch {
	case s.address.BySelector:
		allowed := s.address.AllowNone || s.options.AllowNone
		s.matched = allowed || s.seen.HadPods || s.conn.HasMatched(s.address.Namespace, s.scope.Selector)
	case s.object != nil:
	case known != nil:
		s.root = known
	case s.address.UID != "":
		s.root.Selects = ptr.Deref(s.passedRecord(), verdict.Controller{}).Selects
		return s.checkCluster(ctx)
	}
	return nil
}

// passedRecord condenses the custom object that was passed. It returns nil for any other target.
func (s *Session) passedRecord() *verdict.Controller {
	if s.passed == nil || s.scope.Root.Typed || s.scope.ObjectOnly {
		return nil
	}
	object := &unstructured.Unstructured{Object: contentOf(s.passed)}
	return verdict.NewCustomController(object, verdict.CustomKind{Rule: s.conn.Rule(s.scope.Root.GroupKind())})
}

// checkCluster returns an error if an object that is not here was never here.
func (s *Session) checkCluster(ctx context.Context) error {
	const advice = "give the matcher .On(cluster) with the cluster that it came from"
	if other := s.conn.Elsewhere(ctx, s.scope.Root, s.root); other != nil {
		return fmt.Errorf("%s is in cluster %q, and cluster %q was asked: %s", s.address, other.Name(), s.conn.Name(), advice)
	}
	if header, err := meta.Accessor(s.passed); err == nil && s.cache.RootIsOlderThan(header.GetResourceVersion()) {
		return fmt.Errorf("%s is not of cluster %q, which has not come to its resourceVersion: %s", s.address, s.conn.Name(), advice)
	}
	return nil
}

// note adds a state to what has been seen.
func (s *Session) note(state verdict.State) {
	if s.seen.Controllers == nil {
		s.seen.Controllers = map[types.UID]bool{}
	}
	for _, controller := range state.Controllers {
		if len(s.seen.Controllers) < maxNames {
			s.seen.Controllers[controller.UID] = true
		}
	}
	for _, pod := range state.Pods {
		s.notePod(pod.Name)
	}
	if state.Running && !s.scope.ObjectOnly {
		count := CountOf(state.State)
		if ptr.Deref(s.seen.Count, count) != count {
			s.seen.Previous = s.seen.Count
		}
		s.seen.Count, s.seen.Generation = &count, s.generation()
	}
	if s.address.BySelector && !s.matched {
		s.matched = len(state.Pods)+len(state.Controllers) > 0
	}
}

func (s *Session) notePod(name string) {
	s.seen.HadPods = true
	if len(s.seen.Pods) == maxNames {
		s.seen.Pods = nil
	}
	if s.seen.Pods != nil {
		s.seen.Pods[name] = true
	}
}

func (s *Session) remember() {
	if s.replaced {
		return // its successor is the one to remember
	}
	// A session that reads no pods has not asked the object's rule, so an earlier record says more.
	if s.root != nil && s.root.UID != "" && (s.seen.Root == nil || !s.scope.ObjectOnly) {
		s.seen.Root = s.root.Tombstone()
	}
	if s.seen.Root != nil || s.seen.HadPods {
		s.conn.Remember(s.address, s.seen)
	}
}

// Unseen returns an error that wraps ErrNeverSeen if nothing shows that the target has ever been there.
func (s *Session) Unseen() error {
	switch {
	case !s.unseen():
		return nil
	case s.address.BySelector:
		return fmt.Errorf("%s was %w in cluster %q: no pod matches it, and this connection has never seen one, nor a pod template; "+
			"check its labels and namespace, or if there need never have been any, use kube.Selector(...).AllowingNone()", s.address, ErrNeverSeen, s.conn.Name())
	}
	return fmt.Errorf("%s was %w in cluster %q (never seen in %s): check its name and namespace",
		s.address, ErrNeverSeen, s.conn.Name(), text.Duration(s.Elapsed()))
}

func (s *Session) unseen() bool {
	if s.address.BySelector {
		return !s.matched
	}
	return s.root.UID == ""
}

// NeverHad reports whether the target is known to have had no pod of that name. Kubernetes' own controllers name their
// pods after themselves. Besides, an earlier wait has seen all the pods, unless there has been more than one edit since.
func (s *Session) NeverHad(pod string) bool {
	if s.seen.Pods == nil || s.seen.Pods[pod] {
		return false
	}
	// A long name is cut to make room for what is added to it.
	const kept = 40
	misnamed := s.scope.Root.Typed && !strings.HasPrefix(pod, s.address.Name[:min(kept, len(s.address.Name))])
	return misnamed || s.before.HadPods && s.generation() <= s.before.Generation+1
}

// IsStranger reports whether a pod is known not to be one that the target has had.
func (s *Session) IsStranger(pod *corev1.Pod) bool {
	switch {
	case s.address.Namespace != "" && pod.Namespace != s.address.Namespace:
		return true
	case s.address.BySelector:
		return !s.scope.Selector.Matches(labels.Set(pod.Labels))
	}
	isOwn := func(owner metav1.OwnerReference) bool { return s.seen.Controllers[owner.UID] }
	return s.NeverHad(pod.Name) && !slices.ContainsFunc(pod.OwnerReferences, isOwn)
}
