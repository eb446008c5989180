package evidence

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func maskText(g Gomega, document string) string {
	var fields map[string]any
	g.Expect(yaml.Unmarshal([]byte(document), &fields)).To(Succeed())
	out, err := maskedYAML(&fields)
	g.Expect(err).NotTo(HaveOccurred())
	return string(out)
}

func TestCredentialsAreMasked(t *testing.T) {
	g := NewWithT(t)
	for _, document := range []string{
		`spec: {template: {spec: {initContainers: [{env: [{name: A, value: hunter2}]}]}}}`,
		`spec: {env: {A: hunter2, name: hunter2}}`,
		`spec: {extraEnvVars: ["A=hunter2", hunter2]}`,
		`spec: {environment: [{key: A, val: hunter2}]}`,
		`httpGet: {httpHeaders: [{name: Authorization, value: hunter2}]}`,
		`annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}`,
		`annotations: {example.com/copy: '{"env": [{"value": "hunter2"}]}'}`,
		`data: {values.yaml: "app:\n  env:\n    A: hunter2"}`,
		`spec: {adminPassword: hunter2, api_key: hunter2}`,
		`args: [--db-password=hunter2, --token, hunter2, "postgres://me:hunter2@db/x", "run TOKEN='a hunter2' x"]`,
		`metadata: {managedFields: [{manager: hunter2}]}`,
	} {
		g.Expect(maskText(g, document)).NotTo(ContainSubstring("hunter2"))
	}
}

func TestReferencesAreNotMasked(t *testing.T) {
	const document = `
labels: {env: prod}
env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: password}}}]
envFrom: [{secretRef: {name: db}}]
volumes: [{name: tls, secret: {secretName: tls}}]
automountServiceAccountToken: false
args: [--token-file=/run/token, --port, "80", "https://example.com:8443/a@b"]`
	g := NewWithT(t)
	g.Expect(maskText(g, document)).To(MatchYAML(document))
}
