package kwok_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kwok"
)

func TestStartRefusesBadInput(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("PATH", t.TempDir())
	g.Expect(kwok.Provider{Nodes: -1}.Start(t.Context(), nil)).Error().
		To(MatchError("kwok: the Provider has -1 Nodes: use a positive number, or 0 for 3"))
	g.Expect(kwok.Provider{}.Start(t.Context(), nil)).Error().
		To(MatchError(HavePrefix("kwok: not on PATH: etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kwok; install")))
}
