package health

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/allpods/allpods/framework/workload"
)

// known is the table of known kinds.
var known = map[schema.GroupKind]workload.KindRule{}

// RuleFor returns the rule of a kind: hook by hook, the user's over that of the table of known kinds.
// Run its hooks through [Call].
func RuleFor(kind schema.GroupKind, user workload.KindRule) workload.KindRule {
	rule := known[kind]
	if user.DesiredPods != nil {
		rule.DesiredPods = user.DesiredPods
	}
	if user.Settled != nil {
		rule.Settled = user.Settled
	}
	if user.IsCurrent != nil {
		rule.IsCurrent = user.IsCurrent
	}
	if user.Observed != nil {
		rule.Observed = user.Observed
	}
	if user.Failed != nil {
		rule.Failed = user.Failed
	}
	if user.Selector != nil {
		rule.Selector = user.Selector
	}
	return rule
}
