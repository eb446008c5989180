package framework

import (
	"fmt"
	"time"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/evidence"
)

var defaultSettings = settings{startTimeout: 15 * time.Minute, namespaceTimeout: 2 * time.Minute, evidenceTimeout: 30 * time.Second}

// Option configures one cluster of a suite. Give [Provision] and [Join] the same ones: each takes those it needs.
type Option func(*settings)

type settings struct {
	name         string
	kubeOptions  []kube.Option
	manifests    []string
	evidenceFrom []any
	collectors   []collector
	unmasked     bool

	startTimeout, namespaceTimeout, evidenceTimeout time.Duration
}

// WithName names the cluster in messages and evidence folders. Each cluster after a suite's first needs a name.
// With ALLPODS_KUBECONFIG, the context of that name is used.
func WithName(name string) Option {
	return func(s *settings) { s.name = name }
}

// WithKubeOptions passes options, such as kube.WithScheme and kube.WithTimeout, to the connection.
func WithKubeOptions(opts ...kube.Option) Option {
	return func(s *settings) { s.kubeOptions = append(s.kubeOptions, opts...) }
}

// WithManifests applies files and folders once, before any spec runs, as kube.Cluster.Apply does. Objects that
// name no namespace go to "default". It does not wait for their pods, and nothing is deleted afterwards.
func WithManifests(paths ...string) Option {
	return func(s *settings) { s.manifests = append(s.manifests, paths...) }
}

// WithEvidenceFrom adds targets, such as the operator under test, to the evidence of every failure.
// Their logs are attached even when they are healthy. A target is an object or a kube.Target.
func WithEvidenceFrom(targets ...any) Option {
	return func(s *settings) { s.evidenceFrom = append(s.evidenceFrom, targets...) }
}

// WithStartTimeout bounds starting the cluster and applying its manifests. The default is 15 minutes.
func WithStartTimeout(d time.Duration) Option {
	return func(s *settings) { s.startTimeout = d }
}

// WithNamespaceTimeout bounds the wait for each [Namespace] to be deleted. The default is 2 minutes.
func WithNamespaceTimeout(d time.Duration) Option {
	return func(s *settings) { s.namespaceTimeout = d }
}

// WithEvidenceTimeout bounds collecting the evidence of one failure. The default is 30 seconds.
func WithEvidenceTimeout(d time.Duration) Option {
	return func(s *settings) { s.evidenceTimeout = d }
}

func newSettings(opts []Option) (settings, error) {
	s := defaultSettings
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	for option, d := range map[string]time.Duration{
		"WithStartTimeout": s.startTimeout, "WithNamespaceTimeout": s.namespaceTimeout, "WithEvidenceTimeout": s.evidenceTimeout,
	} {
		if d <= 0 {
			return s, fmt.Errorf("framework.%s(%s): give a positive duration, or leave the option out", option, d)
		}
	}
	for _, target := range s.evidenceFrom {
		if err := evidence.CheckTarget(target); err != nil {
			return s, fmt.Errorf("framework.WithEvidenceFrom: %w", err)
		}
	}
	if err := checkCollectors(s.collectors); err != nil {
		return s, err
	}
	return s, setUpMasking(s)
}
