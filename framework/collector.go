package framework

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/evidence"
	"github.com/allpods/allpods/internal/podcache"
)

// WithCollector adds an attachment of your own, such as a database's state, to the evidence of every failure.
// collect runs before any clean-up, and has 10 seconds. The last 1 MiB of the text that it writes is saved under name,
// with credentials masked. If it returns an error, hangs or panics, the report says so and keeps what it had written.
// Return errors rather than call Expect, which Ginkgo would report as a further failure.
func WithCollector(name string, collect func(ctx context.Context, c *kube.Cluster, w io.Writer) error) Option {
	return func(s *settings) { s.collectors = append(s.collectors, collector{name, collect}) }
}

type collector struct {
	name    string
	collect func(context.Context, *kube.Cluster, io.Writer) error
}

func checkCollectors(collectors []collector) error {
	for _, c := range collectors {
		if c.name == "" {
			return errors.New(`framework.WithCollector: the name is empty: give that of the attachment, such as "orders.json"`)
		}
		if c.collect == nil {
			return fmt.Errorf("framework.WithCollector(%q): the function is nil", c.name)
		}
	}
	return nil
}

// askedEvidence is what the options add to the evidence of every failure in a cluster.
func (s settings) askedEvidence(cluster *kube.Cluster) evidence.Subject {
	asked := evidence.Subject{Cluster: podcache.ClusterOf(cluster), Named: s.evidenceFrom}
	for _, c := range s.collectors {
		asked.Collectors = append(asked.Collectors, evidence.Collector{
			Name: c.name, Collect: func(ctx context.Context, w io.Writer) error { return c.collect(ctx, cluster, w) },
		})
	}
	return asked
}
