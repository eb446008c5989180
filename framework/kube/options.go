package kube

import (
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
)

const defaultTimeout = 5 * time.Minute

// Option configures [Connect] and [FromKubeconfig].
type Option struct{ apply func(*options) error }

type options struct {
	conn.Settings
	rules       map[schema.GroupKind]workload.KindRule
	kubeContext string
}

func applyOptions(opts []Option) (options, error) {
	chosen := options{Settings: conn.Settings{
		Name:    "default",
		Scheme:  scheme.Scheme,
		Timeout: defaultTimeout,
	}, rules: map[schema.GroupKind]workload.KindRule{}}
	if text := os.Getenv("ALLPODS_TIMEOUT"); text != "" {
		timeout, err := time.ParseDuration(text)
		if err != nil || timeout <= 0 {
			return chosen, fmt.Errorf("ALLPODS_TIMEOUT is %q: it takes a positive duration such as 90s or 10m", text)
		}
		chosen.Timeout = timeout
	}
	for _, opt := range opts {
		if opt.apply == nil {
			continue
		}
		if err := opt.apply(&chosen); err != nil {
			return chosen, err
		}
	}
	return chosen, nil
}

// WithScheme names the kinds of your own Go types, whose TypeMeta is usually empty. Built-in types are always known.
func WithScheme(s *runtime.Scheme) Option {
	return Option{func(o *options) error {
		if s == nil {
			return errors.New("kube.WithScheme needs a scheme, and got nil")
		}
		o.Scheme = s
		return nil
	}}
}

// WithName names the cluster in reports. The default is "default".
func WithName(name string) Option {
	return Option{func(o *options) error {
		if name == "" {
			return errors.New("kube.WithName needs a name, and got an empty one")
		}
		o.Name = name
		return nil
	}}
}

// WithKubeContext makes [FromKubeconfig] use the named context in place of the file's current one.
func WithKubeContext(name string) Option {
	return Option{func(o *options) error {
		o.kubeContext = name
		return nil
	}}
}

// WithTimeout limits each wait on the cluster that has no duration of its own: matchers, Apply and the WaitFor methods.
// The default is ALLPODS_TIMEOUT, or else 5 minutes.
func WithTimeout(d time.Duration) Option {
	return Option{func(o *options) error {
		if d <= 0 {
			return fmt.Errorf("kube.WithTimeout needs a positive duration, and got %s", d)
		}
		o.Timeout = d
		return nil
	}}
}

// WithKind teaches the verdict about a custom kind, as a target and as a link in an owner chain.
func WithKind(kind schema.GroupKind, rule workload.KindRule) Option {
	return Option{func(o *options) error {
		if kind.Kind == "" || kind.Group == "" || kind.Group == "apps" || kind.Group == "batch" {
			return fmt.Errorf("kube.WithKind needs the group and kind of a custom resource, and got %q", kind)
		}
		o.rules[kind] = rule
		return nil
	}}
}
