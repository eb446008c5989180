package diagnosis

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

const (
	// A Witness reads the first few logs, and then one a second: a thousand pods that crash tell no more than a few.
	logBurst, logsPerSecond = 8, 1
	// keptBytes and keptLines bound the tail that stays with a crash.
	keptBytes, keptLines = 8 << 10, 100
	// An older crash than freshFor has left its pod in place, so its log can be read when it is needed.
	freshFor = time.Minute
)

// Witness reads a container's log at the moment that it crashes, since its pod may be gone a second later.
// It is safe for concurrent use.
type Witness struct {
	ctx     context.Context
	cluster *podcache.Cluster
	budget  flowcontrol.PassiveRateLimiter

	mu sync.Mutex
	// reads are closed as they end.
	reads []chan struct{}
}

// NewWitness returns a Witness whose reads end with ctx.
func NewWitness(ctx context.Context, cluster *podcache.Cluster) *Witness {
	return &Witness{ctx: ctx, cluster: cluster, budget: flowcontrol.NewTokenBucketPassiveRateLimiter(logsPerSecond, logBurst)}
}

// Saw takes in a state of a pod that was watched outside a cache. It does not block.
func (w *Witness) Saw(pod *corev1.Pod) {
	if crash := w.cluster.NotePod(pod); crash != nil {
		w.Crashed(crash, pod)
	}
}

// Crashed begins to read the log of a crash. It does not block.
func (w *Witness) Crashed(crash *verdict.Crash, pod *corev1.Pod) {
	text.ConcealObject(pod) // its last words may echo its spec
	if crash.Evicted || w.cluster.ServerTime(time.Now()).Sub(crash.Ended) > freshFor || !w.budget.TryAccept() {
		return
	}
	done := make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	// Those from before the last two bursts have run out of time.
	w.reads = append(w.reads[max(0, len(w.reads)-2*logBurst):], done)
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(w.ctx, timeLimit)
		defer cancel()
		name := types.NamespacedName{Namespace: crash.Namespace, Name: crash.Pod}
		log := readLog(ctx, w.cluster, name, crash.Cause.Container, crash.RunsAgain)
		if log == "" && !crash.RunsAgain { // it has been restarted meanwhile
			log = readLog(ctx, w.cluster, name, crash.Cause.Container, true)
		}
		if log != "" {
			kept := podlog.Tail{MaxBytes: keptBytes, MaxLines: keptLines}
			_, _ = kept.Write([]byte(log)) // it never fails
			tail, _ := kept.Text()
			crash.Log.Store(&verdict.CrashLog{Telling: telling(log), Tail: strings.Clone(tail)})
		}
	}()
}

// Wait blocks until the reads that have begun are over, for 2s at most.
func (w *Witness) Wait() {
	w.mu.Lock()
	reads := w.reads
	w.mu.Unlock()
	for _, done := range reads {
		<-done
	}
}
