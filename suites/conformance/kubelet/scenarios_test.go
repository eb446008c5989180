// Package kubelet_test checks the verdicts and diagnoses that depend on what a real kubelet does.
package kubelet_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kind"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/scenario"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/testapp"
)

func TestMain(m *testing.M) { stage.Main(m, kind.Provider{Images: []string{testapp.Archive()}}) }

const (
	brief = stage.Brief
	ample = stage.Patience
)

func TestTheEightScenarios(t *testing.T) {
	t.Parallel()
	for _, c := range scenario.All() {
		t.Run(c.Title, func(t *testing.T) {
			s := stage.New(t)
			deploy, err := c.Prepare(s.Ctx, s.Client, s.NS)
			s.Must(err)
			var matcher OmegaMatcher = BeRunningWithAllPods()
			if c.ScalesDown {
				matcher = ScaleDownWithin(ample)
			}
			wait, verdict := s.Start(deploy, matcher), "pass"
			if c.Up {
				wait.Passes()
				s.Expect(scenario.Settled(s.Ctx, s.Client, s.NS)).To(BeTrue())
			} else {
				firstLine, _, _ := strings.Cut(wait.Fails("gave up", c.Cause), "\n")
				verdict = "fail: " + firstLine
			}
			t.Logf("scenario | %s | %s | %s", c.Title, wait.Took.Round(100*time.Millisecond), verdict)
		})
	}
}
