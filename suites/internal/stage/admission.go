package stage

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"

	"github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// Refusal is the message of [Stage.Refuse].
const Refusal = "the test forbids this"

func (s *Stage) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.NS}}
}

func rule(operation registration.OperationType, resources ...string) registration.RuleWithOperations {
	return registration.RuleWithOperations{
		Operations: []registration.OperationType{operation},
		Rule:       registration.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: resources},
	}
}

// Refuse makes the API server refuse an operation, or "*", on resources in the namespace until allow is called.
// Refusing a controller's writes stops it for this namespace alone.
func (s *Stage) Refuse(operation registration.OperationType, resources ...string) (allow func()) {
	s.T.Helper()
	// The probe has the policy's name, so that no other policy can answer for this one.
	named := metav1.ObjectMeta{Name: s.NS + "-" + rand.String(5)}
	Create(s, &registration.ValidatingAdmissionPolicy{
		ObjectMeta: named,
		Spec: registration.ValidatingAdmissionPolicySpec{
			MatchConstraints: &registration.MatchResources{
				NamespaceSelector: s.selector(),
				ResourceRules: []registration.NamedRuleWithOperations{
					{RuleWithOperations: rule(operation, resources...)},
					{RuleWithOperations: rule(registration.Create, "configmaps"), ResourceNames: []string{named.Name}},
				},
			},
			Validations: []registration.Validation{{Expression: "false", Message: Refusal}},
		},
	})
	binding := Create(s, &registration.ValidatingAdmissionPolicyBinding{
		ObjectMeta: named,
		Spec: registration.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: named.Name, ValidationActions: []registration.ValidationAction{registration.Deny},
		},
	})
	probe := func() error {
		_, err := s.Client.CoreV1().ConfigMaps(s.NS).Create(s.Ctx, &corev1.ConfigMap{ObjectMeta: named}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	s.Eventually(probe).Should(gomega.MatchError(gomega.ContainSubstring(Refusal)))
	return func() {
		s.Delete(binding)
		s.Eventually(probe).Should(gomega.Succeed())
	}
}

// Answer is what a webhook says: a JSON patch, a reason to deny, or nothing sensible if Broken.
type Answer struct {
	Patch, Deny string
	Broken      bool
}

// Webhook registers a webhook on loopback for creations of a resource in the namespace.
// It takes effect a moment later, and only where the API server shares this machine's network.
func (s *Stage) Webhook(resource string, answer func(*admissionv1.AdmissionRequest) Answer) {
	s.T.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		says, jsonPatch := answer(review.Request), admissionv1.PatchTypeJSONPatch
		if says.Broken {
			http.Error(w, "still starting", http.StatusServiceUnavailable)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: says.Deny == "", Result: &metav1.Status{Message: says.Deny},
		}
		if says.Patch != "" {
			review.Response.Patch, review.Response.PatchType = []byte(says.Patch), &jsonPatch
		}
		_ = json.NewEncoder(w).Encode(review) // the API server reports an answer that is cut short
	}))
	s.T.Cleanup(server.Close)
	none := registration.SideEffectClassNone
	Create(s, &registration.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: s.NS + "-"},
		Webhooks: []registration.MutatingWebhook{{
			Name: "test.allpods.dev", AdmissionReviewVersions: []string{"v1"}, SideEffects: &none,
			NamespaceSelector: s.selector(), Rules: []registration.RuleWithOperations{rule(registration.Create, resource)},
			ClientConfig: registration.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
		}},
	})
}
