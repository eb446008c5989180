package matchers

import (
	"testing"

	"github.com/onsi/gomega"
)

// This fails if Gomega renames the frames that polled.go looks for. `make newest` runs it with the newest Gomega.
func TestPollingIsToldByGomegasFrame(t *testing.T) {
	g := gomega.NewWithT(t)
	polled := gomega.Satisfy(func(any) bool { return underAsyncAssertion() })
	g.Expect("anything").NotTo(polled)
	g.Eventually("anything").Should(polled)
	g.Consistently("anything").Should(polled)

	affirmed := gomega.Satisfy(func(any) bool { return !underNegation() })
	g.Expect("anything").To(affirmed)
	g.Expect("anything").NotTo(affirmed)
	g.Expect("anything").To(gomega.Not(affirmed))
	g.Eventually("anything").ShouldNot(affirmed)
}
