package fakeapi_test

import (
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
)

func TestACustomKindIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		widget := fakeapi.Widget("web", nil, map[string]any{"replicas": int64(1)}, map[string]any{"observedGeneration": int64(1)})
		cluster, err := kube.Connect(fakeapi.New(widget, fakeapi.Pod(widget, "a")).Config())
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(checker.WaitForPods(t.Context(), cluster, kube.Ref("widget", fakeapi.Namespace, "web"), checker.Options{})).To(HaveField("Ready", 1))
	})
}
