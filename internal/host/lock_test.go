package host_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/internal/host"
)

func TestMutexHasOneHolderAndLeavesNoFile(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	var holders, overlaps, turns atomic.Int32
	var contenders sync.WaitGroup
	for range 8 {
		contenders.Go(func() {
			for range 20 {
				release, err := host.Mutex(t.Context(), filepath.Join(dir, "lock"))
				if err != nil {
					t.Error(err)
					return
				}
				overlaps.Add(holders.Add(1) - 1)
				time.Sleep(time.Millisecond)
				holders.Add(-1)
				turns.Add(1)
				release()
				release()
			}
		})
	}
	contenders.Wait()
	g.Expect(turns.Load()).To(BeEquivalentTo(160))
	g.Expect(overlaps.Load()).To(BeZero())
	g.Expect(os.ReadDir(dir)).To(BeEmpty())
}

func TestLockEndsWithItsContext(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	held, err := host.TryLock(dir)
	g.Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(host.Lock(ctx, dir)).Error().To(And(MatchError(context.Canceled), MatchError(host.ErrLocked)))
	g.Expect(held.Close()).To(Succeed())
}
