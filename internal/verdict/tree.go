package verdict

import (
	"time"

	"github.com/allpods/allpods/framework/workload"
)

// node is a controller with what it owns directly.
type node struct {
	*Controller
	root, ownedByPodsAssessed bool
	pods                      []*member
	children                  []*node
}

// member is a pod with the controllers that it owns.
type member struct {
	workload.PodState
	outlook Outlook
	record  *Pod
	// steadyAt is when an Unsteady pod begins to count.
	steadyAt time.Time
	children []*node
}

// occupies reports whether the pod fills one of its controller's places.
func (m *member) occupies() bool {
	return m.Standing != workload.Finished && m.Standing != workload.Terminating && m.Standing != workload.Orphaned
}

// demote gives a pod a standing that does not count, unless it is worse off already.
// A pod's own trouble stays in its message, but an old or extra pod is no reason to give up.
func (m *member) demote(standing workload.Standing, reason, message string) {
	if !m.occupies() || m.Standing == workload.Surplus {
		return
	}
	if own := m.Cause.Reason; own != "" && m.Standing != workload.Outdated {
		message += "; also " + own
	}
	m.Standing = standing
	m.setCause(because(Transient, reason, message))
}

func (m *member) setCause(c cause) { m.Cause, m.outlook = c.Cause, c.outlook }

// walk calls visit for each pod at or below n.
func (n *node) walk(visit func(*member)) {
	for _, pod := range n.pods {
		visit(pod)
		for _, child := range pod.children {
			child.walk(visit)
		}
	}
	for _, child := range n.children {
		child.walk(visit)
	}
}

func (n *node) ended() bool { return n.Gone || n.Deleting }
