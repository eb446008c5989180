package podcache

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/lru"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/verdict"
)

// Cluster is the inside of a kube.Cluster: a connection, and what all its waits share. It is safe for concurrent use.
type Cluster struct {
	*conn.Conn
	// rules are what the user taught about custom kinds.
	rules map[schema.GroupKind]workload.KindRule
	// Recent holds answers that polled matchers would ask for again and again. No verdict depends on them.
	Recent *cache.LRUExpireCache
	// restarts holds the first sighting of each restarted pod, so that all waits agree on when it begins to count.
	restarts *lru.Cache
	// Operators holds the latest *verdict.State of each workload that the suite names as its operator, by its name in messages.
	Operators sync.Map
	// The rest is what the connection has seen: see memory.go.
	targets   *lru.Cache
	labelSets labelMemory
	// crashes is replaced and never changed, so readers share it.
	crashes   []*verdict.Crash
	crashesMu sync.Mutex
}

// Handle lets kube.Cluster carry a [Cluster] out of sight: embedded, it adds no exported name.
type Handle struct{ cluster *Cluster }

func (h Handle) inside() *Cluster { return h.cluster }

// NewHandle returns the handle of a new Cluster.
func NewHandle(c *conn.Conn, rules map[schema.GroupKind]workload.KindRule) Handle {
	cluster := &Cluster{
		Conn: c, rules: rules, Recent: cache.NewLRUExpireCache(64),
		restarts: lru.New(maxRemembered), targets: lru.New(maxRemembered),
	}
	register(cluster)
	return Handle{cluster}
}

// Rule returns the rule of a kind: the user's, over that of the table of known kinds.
func (c *Cluster) Rule(kind schema.GroupKind) workload.KindRule {
	return health.RuleFor(kind, c.rules[kind])
}

// ClusterOf returns the inside of a *kube.Cluster, and nil for one that is nil or was never connected.
func ClusterOf[T any, Holder interface {
	*T
	inside() *Cluster
}](holder Holder) *Cluster {
	if holder == nil {
		return nil
	}
	return holder.inside()
}
