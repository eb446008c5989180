package verdict_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

type objects = []fakeapi.Object

// snapshotOf takes the first object as the workload.
func snapshotOf(t *testing.T, rule workload.KindRule, all objects) verdict.Snapshot {
	t.Helper()
	s := verdict.Snapshot{Now: fakeapi.Epoch, Nodes: map[string]*corev1.Node{}}
	for i, object := range all {
		var controller *verdict.Controller
		switch o := object.(type) {
		case *corev1.Event:
			s.Events = append(s.Events, *o)
			continue
		case *corev1.Node:
			s.Nodes[o.Name] = o
			continue
		case *unstructured.Unstructured:
			controller = verdict.NewCustomController(o, verdict.CustomKind{Rule: rule})
		case *corev1.Pod:
			s.Pods = append(s.Pods, verdict.NewPod(o, nil, verdict.Moment{Local: fakeapi.Epoch, Cluster: fakeapi.Epoch}))
			if i > 0 {
				continue
			}
		}
		if controller == nil {
			var err error
			controller, err = verdict.NewController(object)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
		}
		if s.Controllers = append(s.Controllers, controller); i == 0 {
			s.Root = controller
		}
	}
	return s
}

type verdictCase struct {
	name     string
	objects  objects
	criteria verdict.Criteria
	rule     workload.KindRule
	// fails is part of the message, and is empty if the workload is running.
	fails string
	// adjust, if set, changes the snapshot.
	adjust func(*verdict.Snapshot)
}

func judgeAll(t *testing.T, cases []verdictCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			snapshot := snapshotOf(t, c.rule, c.objects)
			if c.adjust != nil {
				c.adjust(&snapshot)
			}
			state, err := verdict.Judge(snapshot, c.criteria)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(state.Running).To(Equal(c.fails == ""), state.String())
			g.Expect(state.String()).To(ContainSubstring(c.fails))
		})
	}
}
