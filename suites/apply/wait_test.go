package apply_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/internal/stage"
)

func probeIn(s *stage.Stage) *corev1.ConfigMap {
	probe := configMap("probe")
	probe.Namespace = s.NS
	return probe
}

func refused(_ runtime.Object, err error) bool { return err != nil }

func connectWith(s *stage.Stage, change func(*rest.Config)) *kube.Cluster {
	config := s.Cluster.Config()
	change(config)
	return s.ConnectBy(config)
}

func TestWaitForAPIChecksCredentialsAndCertificate(t *testing.T) {
	s := stage.New(t)
	s.Expect(s.Cluster.WaitForAPI(s.Ctx)).To(Succeed())
	for want, change := range map[string]func(*rest.Config){
		"Unauthorized":      func(c *rest.Config) { c.BearerToken = "expired" },
		"unknown authority": func(c *rest.Config) { c.CAData, c.CAFile = nil, "" },
	} {
		err := connectWith(s, change).WaitForAPI(s.Ctx)
		s.Expect(err).To(MatchError(ContainSubstring(want)))
		s.Expect(err).NotTo(MatchError(context.DeadlineExceeded))
	}
}

func TestWaitForAPIServiceWaitsForOneThatComesLater(t *testing.T) {
	s := stage.New(t)
	s.Expect(s.Cluster.WaitForAPIService(s.Ctx, "v1.")).To(Succeed())
	done := make(chan error, 1)
	go func() { done <- s.Cluster.WaitForAPIService(s.Ctx, "v1."+s.NS+".example.io") }()
	s.Consistently(done).ShouldNot(Receive())
	s.Expect(apply(s, crd)).To(Succeed())
	s.Eventually(done).Should(Receive(Succeed()))
}

func TestWaitForAPIServiceSaysWhyOneIsUnavailable(t *testing.T) {
	s := stage.New(t)
	s.Expect(apply(s, `apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.$NS.example.io}
spec:
  group: $NS.example.io
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: $NS, name: missing}
`)).To(Succeed())
	impatient := s.Connect(kube.WithTimeout(2 * stage.Brief))
	s.Expect(impatient.WaitForAPIService(s.Ctx, "v1."+s.NS+".example.io")).
		To(MatchError(MatchRegexp("timed out after 8s.*Available is False: ServiceNotFound")))

	// Other kinds still apply, and its own are waited for.
	s.Expect(apply(s, menu)).To(Succeed())
	s.Expect(impatient.Apply(s.Ctx, s.NS, save(s, widget))).To(MatchError(context.DeadlineExceeded))
}

func TestWaitForWebhookOutwaitsOneThatIsStarting(t *testing.T) {
	s := stage.New(t)
	var calls atomic.Int32
	s.Webhook("configmaps", func(request *admissionv1.AdmissionRequest) stage.Answer {
		if request.Name != "probe" {
			return stage.Answer{}
		}
		return stage.Answer{Broken: calls.Add(1) < 4, Deny: "no probes"}
	})
	var last error
	s.Expect(s.Cluster.WaitForWebhook(s.Ctx, probeIn(s), func(_ runtime.Object, err error) bool {
		last = err
		return err != nil
	})).To(Succeed())
	s.Expect(last).To(MatchError(ContainSubstring("no probes")))
}

func TestWaitForWebhookShowsTheMutatedObjectInTheProbesType(t *testing.T) {
	s := stage.New(t)
	s.Webhook("configmaps", func(*admissionv1.AdmissionRequest) stage.Answer {
		return stage.Answer{Patch: `[{"op": "add", "path": "/data", "value": {"seen": "yes"}}]`}
	})
	probe := probeIn(s)
	s.Expect(s.Cluster.WaitForWebhook(s.Ctx, probe, func(got runtime.Object, err error) bool {
		return err == nil && got.(*corev1.ConfigMap).Data["seen"] == "yes"
	})).To(Succeed())
	s.Expect(probe).To(Equal(probeIn(s)))
	s.Expect(s.Exists(probe)).To(BeFalse())

	nameless := object(s, strings.Replace(menu, "name: menu", "namespace: $NS", 1))
	s.Expect(s.Cluster.WaitForWebhook(s.Ctx, nameless, func(got runtime.Object, err error) bool {
		return err == nil && got.(*unstructured.Unstructured).Object["data"].(map[string]any)["seen"] == "yes"
	})).To(Succeed())
	s.Expect(nameless.GetGenerateName()).To(BeEmpty())
}

func TestWaitForWebhookTakesNoOtherErrorForAnAnswer(t *testing.T) {
	s := stage.New(t)
	nobody := connectWith(s, func(c *rest.Config) { c.Impersonate.UserName = "nobody" })
	s.Expect(nobody.WaitForWebhook(s.Ctx, probeIn(s), refused)).To(MatchError(ContainSubstring(`cannot create resource "configmaps"`)))
	s.Expect(s.Cluster.WaitForWebhook(s.Ctx, object(s, widget), refused)).To(MatchError(ContainSubstring("CRD is installed")))

	impatient, probe := s.Connect(kube.WithTimeout(stage.Brief)), probeIn(s)
	s.Expect(impatient.WaitForWebhook(s.Ctx, probe, refused)).To(MatchError(ContainSubstring("the probe was admitted")))
	probe.Namespace = "nowhere"
	s.Expect(impatient.WaitForWebhook(s.Ctx, probe, refused)).To(MatchError(ContainSubstring(`namespaces "nowhere" not found`)))
}
