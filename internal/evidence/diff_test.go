package evidence

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestDifference(t *testing.T) {
	const (
		early = `time: "2000-01-01T00:00:00Z"`
		late  = `time: "2000-01-01T00:00:01Z"`
	)
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"a masked value": {
			`spec: {env: [{name: A, value: one}, {name: B, value: same}]}`, `spec: {env: [{name: A, value: two}, {name: B, value: same}]}`,
			[]string{"spec.env[A].value: (masked), which has changed"},
		},
		"a masked argument": {
			`spec: {args: [--password, hunter2]}`, `spec: {args: [--password, hunter3]}`,
			[]string{`spec.args: ["--password","(masked)"], which has changed`},
		},
		"a masked key": {
			`spec: {tokens: {Zq9x7LkeyOne4kZq9x7L: ann}}`, `spec: {tokens: {Zq9x7LkeyTwo4kZq9x7L: ann}}`,
			[]string{"spec.tokens.(masked): (masked), which has changed"},
		},
		"an item before others": {
			`spec: {ports: [{name: web, port: 80}]}`, `spec: {ports: [{name: admin, port: 81}, {name: web, port: 80}]}`,
			[]string{"spec.ports[admin].name: (none) -> admin", "spec.ports[admin].port: (none) -> 81"},
		},
		"bookkeeping and stamps": {
			`{metadata: {resourceVersion: "1"}, status: {conditions: [{type: Ready, status: "False", lastUpdateTime: "1"}]}}`,
			`{metadata: {resourceVersion: "2"}, status: {conditions: [{type: Ready, status: "True", lastUpdateTime: "2"}]}}`,
			[]string{"status.conditions[Ready].status: False -> True"},
		},
		"a stamp alone": {`status: {lastSyncTime: "1"}`, `status: {lastSyncTime: "2"}`, []string{"status.lastSyncTime: 1 -> 2"}},
		"two writers": {
			`{spec: {size: 1}, status: {size: 1}}`,
			`{spec: {size: 2}, status: {size: 2}, metadata: {managedFields: [
			  {manager: user, fieldsV1: {"f:spec": {"f:size": {}}}}, {manager: operator, fieldsV1: {"f:status": {}}}]}}`,
			[]string{"spec.size: 1 -> 2 (by user)", "status.size: 1 -> 2 (by operator)"},
		},
		"a removal by another": {
			`{spec: {a: 1, b: 1}, metadata: {managedFields: [{manager: user, ` + early + `, fieldsV1: {"f:spec": {"f:a": {}}}}, {manager: operator, ` + early + `}]}}`,
			`{spec: {b: 1}, metadata: {managedFields: [{manager: user, ` + early + `}, {manager: operator, ` + late + `}]}}`,
			[]string{"spec.a: 1 -> (none) (by operator)"},
		},
		"a removal that left no sign": {
			`{spec: {a: 1, b: 1}, metadata: {managedFields: [{manager: user, fieldsV1: {"f:spec": {"f:a": {}}}}]}}`,
			`{spec: {b: 1}, metadata: {managedFields: [{manager: user}]}}`,
			[]string{"spec.a: 1 -> (none)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var before, after map[string]any
			g.Expect(yaml.Unmarshal([]byte(c.before), &before)).To(Succeed())
			g.Expect(yaml.Unmarshal([]byte(c.after), &after)).To(Succeed())
			var lines []string
			for _, field := range difference(flatten(before), flatten(after)) {
				lines = append(lines, field.shown().String())
			}
			g.Expect(lines).To(Equal(c.want))
		})
	}
}
