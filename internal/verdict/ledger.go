package verdict

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

// Direction is which way a workload is expected to scale.
type Direction int

// The directions. With Either, no pod goes against it.
const (
	Either Direction = iota
	Down
	Up
)

// Ledger follows one workload through a wait.
type Ledger struct {
	Direction Direction
	// Names and UIDs are the pods that must go. A pod of the same name is another pod only by UID.
	Names []string
	UIDs  []types.UID

	live                 map[types.UID]string
	appeared, vanished   map[string]bool
	remaining            []string
	creations, deletions int
}

// Observe takes in the next state.
func (l *Ledger) Observe(s workload.State) {
	live := map[types.UID]string{}
	l.remaining = nil
	terminating := 0
	for _, pod := range s.Pods {
		switch pod.Standing {
		case workload.Finished:
			continue
		case workload.Terminating:
			terminating++
		default:
			live[pod.UID] = pod.Name
		}
		if slices.Contains(l.Names, pod.Name) || slices.Contains(l.UIDs, pod.UID) {
			l.remaining = append(l.remaining, pod.Name)
		}
	}
	if l.live == nil {
		l.appeared, l.vanished = map[string]bool{}, map[string]bool{}
	} else {
		noteMissing(l.appeared, live, l.live)
		noteMissing(l.vanished, l.live, live)
	}
	l.live = live
	l.creations, l.deletions = s.Missing, terminating+max(0, len(live)-(s.Desired-s.Missing))
}

// noteMissing adds to names the pods of from that are not in other.
func noteMissing(names map[string]bool, from, other map[types.UID]string) {
	for uid, name := range from {
		if _, both := other[uid]; !both {
			names[name] = true
		}
	}
}

// WentAgainst reports whether pods have only come on the way down, or only gone on the way up.
func (l *Ledger) WentAgainst() bool {
	came, went := len(l.appeared) > 0, len(l.vanished) > 0
	return came != went && came == (l.Direction == Down)
}

// Met reports whether every pod that had to go is gone or finished.
func (l *Ledger) Met() bool { return len(l.remaining) == 0 }

// Details returns indented lines, each after a newline: what is outstanding, and what went against the direction.
func (l *Ledger) Details() string {
	var owed []string
	if l.creations > 0 {
		owed = append(owed, fmt.Sprintf("%d to create", l.creations))
	}
	if l.deletions > 0 {
		owed = append(owed, fmt.Sprintf("%d to delete", l.deletions))
	}
	details := listLine("pods outstanding", owed) + listLine("should be gone, and still there", l.remaining)
	switch l.Direction {
	case Down:
		details += listLine("appeared on the way down", slices.Sorted(maps.Keys(l.appeared)))
	case Up:
		details += listLine("vanished on the way up", slices.Sorted(maps.Keys(l.vanished)))
	}
	return details
}

func listLine(label string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "\n  " + label + ": " + text.Line(text.FirstFew(items, len(items)))
}
