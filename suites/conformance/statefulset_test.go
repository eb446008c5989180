package conformance_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestOnDeleteIsNoExcuse(t *testing.T) {
	t.Parallel()
	set, daemons := fixture.StatefulSet("web", 3), fixture.DaemonSet("web")
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	daemons.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
	for name, create := range map[string]func(*stage.Stage) stage.Object{
		"StatefulSet": func(s *stage.Stage) stage.Object { return stage.Create(s, set) },
		"DaemonSet":   func(s *stage.Stage) stage.Object { return stage.Create(s, daemons) },
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			object := create(s)
			s.Expect(object).To(BeRunningWithAllPods().WithPodCount(3))
			s.Roll(object, fixture.Revision("2"))
			s.Fails(object, BeRunningWithAllPods().Within(brief), "OnDelete")
			s.Expect(object).To(BeRunningWithAllPods().AnyRevision())

			old := s.Pods("web", 3)
			s.Remove(old[:2]...)
			wait := s.Start(object, BeRunningWithAllPods()).KeepsWaiting()
			s.Remove(old[2])
			wait.Passes()
		})
	}
}

func TestAPartitionIsHonoured(t *testing.T) {
	t.Parallel()
	for partition, want := range map[int32][]string{0: {"2", "2", "2"}, 2: {"1", "1", "2"}, 5: {"1", "1", "1"}} {
		t.Run(fmt.Sprint(partition), func(t *testing.T) {
			s := stage.New(t)
			set := fixture.StatefulSet("web", 3, fixture.Revision("1"))
			set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}
			set = stage.Create(s, set)
			s.Expect(set).To(BeRunningWithAllPods())

			s.Roll(set, fixture.Revision("2"))
			s.Expect(set).To(BeRunningWithAllPods())
			for ordinal, revision := range want {
				s.Expect(stage.Get(s, fixture.Pod(fmt.Sprint("web-", ordinal))).Annotations).To(HaveKeyWithValue("revision", revision))
			}
		})
	}
}

func TestMissingOrdinalsAreNamed(t *testing.T) {
	s := stage.New(t)
	set := fixture.StatefulSet("web", 3, fixture.Manual())
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5}
	set = stage.Create(s, set)
	s.Report(stage.Unready, s.Pods("web", 1)...)
	s.Fails(set, BeRunningWithAllPods().Within(brief), "0 of 3 ready", "web-5", "web-6", "web-7")

	for n := 1; n <= 3; n++ {
		s.Report(stage.Ready, s.Pods("web", n)[n-1])
	}
	s.Expect(set).To(BeRunningWithAllPods())
}

func TestASurplusOrdinalDoesNotStandInForAMissingOne(t *testing.T) {
	s := stage.New(t)
	set := stage.Create(s, fixture.StatefulSet("web", 3))
	s.Expect(set).To(BeRunningWithAllPods())
	first := s.Pods("web", 3)[0]
	s.Refuse("CREATE", "pods")
	s.Remove(first)
	s.Scale(set, 2)
	s.Fails(set, BeRunningWithAllPods().Within(brief), "web-0")
	s.Fails(set, BeRunningWithAllPods().AllowingUnready(1).Within(brief), "web-2")
}
