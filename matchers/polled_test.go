package matchers

import (
	"testing"

	"github.com/onsi/gomega"
)

// This fails if Gomega renames the frame that underAsyncAssertion looks for. `make newest` runs it with the newest Gomega.
func TestPollingIsToldByGomegasFrame(t *testing.T) {
	g := gomega.NewWithT(t)
	polled := gomega.Satisfy(func(any) bool { return underAsyncAssertion() })
	g.Expect("anything").NotTo(polled)
	g.Eventually("anything").Should(polled)
	g.Consistently("anything").Should(polled)
}
