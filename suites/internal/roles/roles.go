// Package roles reads the Roles of docs/permissions.md, so that tests run with exactly what users are told to grant.
package roles

import (
	"os"
	"regexp"
	"testing"

	"github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Documented returns the rules of the Role or ClusterRole of that name, one for each verb and resource.
// The test's folder must lie directly in suites.
func Documented(t *testing.T, name string) []rbacv1.PolicyRule {
	t.Helper()
	g := gomega.NewWithT(t)
	page, err := os.ReadFile("../../docs/permissions.md")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	var rules []rbacv1.PolicyRule
	for _, block := range regexp.MustCompile("(?s)```yaml(.*?)```").FindAllSubmatch(page, -1) {
		var role rbacv1.Role
		g.Expect(yaml.UnmarshalStrict(block[1], &role)).To(gomega.Succeed())
		if role.Name != name {
			continue
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					rules = append(rules, Allow(verb, resource, rule.APIGroups...))
				}
			}
		}
	}
	g.Expect(rules).NotTo(gomega.BeEmpty(), "Role %s", name)
	return rules
}

// Allow returns the rule for one verb on one resource.
func Allow(verb, resource string, groups ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: groups, Resources: []string{resource}, Verbs: []string{verb}}
}
