package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestScore(t *testing.T) {
	g := NewWithT(t)
	const corpus = `
{"group": "a.io", "health": "Healthy", "object": {"status": {"phase": "Running"}}}
{"group": "a.io", "health": "Healthy", "file": "silent", "object": {}}
{"group": "a.io", "health": "Degraded", "object": {"status": {"phase": "Failed"}}}
{"group": "a.io", "health": "Progressing", "object": {"status": {"observedGeneration": 0}}}
{"group": "a.io", "health": "Progressing", "file": "subtle", "object": {"status": {"url": "x"}}}
{"group": "a.io", "health": "Healthy", "object": {"spec": {"replicas": 2}, "status": {"replicas": 0}}}
{"group": "a.io", "health": "Suspended", "object": {}}
{"group": "apps", "health": "Degraded", "object": {}}
`
	var mistakes strings.Builder
	healthy, unhealthy, err := score(strings.NewReader(corpus), &mistakes)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(healthy).To(Equal(tally{wrong: 1, all: 2}))
	g.Expect(unhealthy).To(Equal(tally{wrong: 1, all: 3}))
	g.Expect(mistakes.String()).To(And(ContainSubstring("silent"), ContainSubstring("subtle")))

	_, _, err = score(strings.NewReader(corpus+"{broken"), &mistakes)
	g.Expect(err).To(MatchError(ContainSubstring("case 9")))
}
