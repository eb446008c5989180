package health_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
)

// object reads the fields of a YAML map, written without its braces. Its generation is 2.
func object(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{"+fields+"}"), &u.Object)).To(Succeed())
	u.SetName("it")
	u.SetGeneration(2)
	return u
}

func judge(t *testing.T, fields string, rule workload.KindRule) []health.Veto {
	t.Helper()
	vetoes, err := health.Judge(object(t, fields), rule, health.Options{HasStatus: true})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return vetoes
}

// expectVeto expects a message that holds want, or no veto if want is "".
func expectVeto(t *testing.T, vetoes []health.Veto, want string) {
	t.Helper()
	if want == "" {
		NewWithT(t).Expect(vetoes).To(BeEmpty())
		return
	}
	NewWithT(t).Expect(vetoes).To(ContainElement(HaveField("Message", ContainSubstring(want))))
}

// conditions turns "Ready=False/Reason" into the field of a status.
func conditions(all ...string) string {
	var list []string
	for _, c := range all {
		conditionType, rest, _ := strings.Cut(c, "=")
		status, reason, _ := strings.Cut(rest, "/")
		list = append(list, `{type: "`+conditionType+`", status: "`+status+`", reason: "`+reason+`"}`)
	}
	return "conditions: [" + strings.Join(list, ", ") + "]"
}
