package host_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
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
				release, err := host.TryMutex(filepath.Join(dir, "lock"))
				for errors.Is(err, host.ErrLocked) {
					runtime.Gosched()
					release, err = host.TryMutex(filepath.Join(dir, "lock"))
				}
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

func TestLockIsRefusedUntilItIsClosed(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	held, err := host.TryLock(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(host.TryLock(dir)).Error().To(MatchError(host.ErrLocked))
	g.Expect(held.Close()).To(Succeed())
	held, err = host.TryLock(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(held.Close()).To(Succeed())
}
