// The tests read logs as users do, through HaveLogged, from a kubelet that they play.
package podlog_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

const noWatcher = "failed to create fsnotify watcher: too many open files"

func restarted(times int32) fakeapi.Change { return fakeapi.Restarted(times, fakeapi.Epoch, time.Hour) }

// when answers the requests that have a parameter, or all for "container".
func when(parameter string, code int, body string) func(string, *http.Request) (int, string) {
	return func(_ string, r *http.Request) (int, string) {
		if r.URL.Query().Has(parameter) {
			return code, body
		}
		return 0, ""
	}
}

func hang(_ string, r *http.Request) (int, string) {
	<-r.Context().Done()
	return http.StatusOK, ""
}

func TestBothRunsAreOneLog(t *testing.T) {
	onNode(t, "restarted", 1, func(n *node) {
		n.add(line{n.now(), "panic", true})
		n.print("up")
		n.Expect(deploy).To(HaveLogged(Equal("panic\nup\n")).On(n.cluster).Now())
		n.Expect(deploy).NotTo(n.logged("fatal").Now())
		n.Expect(deploy).NotTo(n.logged("fatal").Within(time.Second))
		n.Consistently(deploy).ShouldNot(n.logged("fatal"))
	}, restarted(1))
}

func TestAnUnreadPreviousRunIsNoNo(t *testing.T) {
	for says, fault := range map[string]func(string, *http.Request) (int, string){
		"its previous run":    when("previous", http.StatusInternalServerError, "broken"),
		"too many open files": when("previous", http.StatusOK, noWatcher),
		"has removed":         when("previous", http.StatusOK, "unable to retrieve container logs for containerd://1"),
		"no answer": func(pod string, r *http.Request) (int, string) {
			if r.URL.Query().Has("previous") {
				return hang(pod, r)
			}
			return 0, ""
		},
	} {
		onNode(t, says, 1, func(n *node) {
			n.fault = fault
			n.print("up")
			n.neitherYesNorNo(n.logged("panic"), ContainSubstring(says))
			n.neitherYesNorNo(HaveLogged(Not(ContainSubstring("panic"))).On(n.cluster), ContainSubstring(says))
			n.Expect(deploy).To(n.logged("up").Now(), "what was read can still match")
			n.Expect(deploy).To(n.logged("up").Within(time.Second))
		}, restarted(1))
	}
	onNode(t, "one that mends", 1, func(n *node) {
		n.add(line{n.now(), "panic", true})
		n.fault = func(pod string, r *http.Request) (int, string) {
			if time.Since(fakeapi.Epoch) > 3*time.Second {
				return 0, ""
			}
			return when("previous", http.StatusInternalServerError, "broken")(pod, r)
		}
		n.Expect(deploy).To(n.logged("panic"))
		n.Expect(time.Since(fakeapi.Epoch)).To(BeNumerically("<", 5*time.Second))
	}, restarted(1))
	onNode(t, "runs before it", 1, func(n *node) {
		n.neitherYesNorNo(n.logged("panic"), ContainSubstring("restarted 2 times"))
		n.Expect(deploy).NotTo(n.logged("panic").Since(time.Now()).Now())
	}, restarted(2))
}

func TestALogOverTheLimitIsNoNo(t *testing.T) {
	huge := strings.Repeat(stamped(fakeapi.Epoch, strings.Repeat("x", 1<<20)+"\n"), 33)
	onNode(t, "the previous run", 1, func(n *node) {
		n.fault = when("previous", http.StatusOK, huge)
		n.neitherYesNorNo(n.logged("panic"), ContainSubstring("longer than 32 MiB"))
	}, restarted(1))
	onNode(t, "the current run, at once", 1, func(n *node) {
		n.fault = when("container", http.StatusOK, huge)
		n.Expect(n.logged("panic").Match(deploy)).Error().To(MatchError(ContainSubstring("longer than 32 MiB")))
		n.Expect(time.Since(fakeapi.Epoch)).To(BeZero())
	})
}

func TestTheKubeletsOwnErrorIsNeverLogText(t *testing.T) {
	for name, body := range map[string]string{
		"alone":                 noWatcher,
		"with a newline":        noWatcher + "\n",
		"after a line":          stamped(fakeapi.Epoch, "up\n") + noWatcher,
		"after part of a line":  stamped(fakeapi.Epoch, "up") + noWatcher,
		"in words that are new": stamped(fakeapi.Epoch, "up\n") + "cannot go on: too many open files",
	} {
		onNode(t, name, 1, func(n *node) {
			n.fault = when("container", http.StatusOK, body)
			n.neitherYesNorNo(n.logged("too many"), ContainSubstring("the kubelet says"))
		})
	}
	onNode(t, "a kubelet that cannot follow is polled", 1, func(n *node) {
		n.fault = when("follow", http.StatusOK, noWatcher)
		n.Expect(deploy).NotTo(n.logged("failed").Within(2 * time.Second))
		time.AfterFunc(5*time.Second, func() { n.print("up") })
		n.Expect(deploy).To(n.logged("up"))
		n.Expect(time.Since(fakeapi.Epoch)).To(BeNumerically("<", 9*time.Second))
	})
	onNode(t, "a container may log those words", 1, func(n *node) {
		n.print(noWatcher)
		n.Expect(deploy).To(n.logged(noWatcher).Now())
	})
}

func TestSince(t *testing.T) {
	for name, c := range map[string]struct{ behind, oldBy time.Duration }{
		"a punctual node":      {0, time.Millisecond},
		"a node 300 ms behind": {300 * time.Millisecond, 400 * time.Millisecond},
		"a node 900 ms behind": {900 * time.Millisecond, time.Second},
	} {
		start := func(n *node) time.Time {
			n.behind = c.behind
			time.Sleep(10100 * time.Millisecond)
			n.print("old")
			time.Sleep(c.oldBy)
			return time.Now()
		}
		onNode(t, name+", logged before the assertion", 1, func(n *node) {
			since := start(n)
			n.Expect(deploy).NotTo(n.logged("old").Since(since).Now())
			since = start(n)
			n.print("new")
			time.Sleep(20 * time.Millisecond)
			fresh := n.logged("new").Since(since)
			n.Expect(deploy).To(fresh.Now())
			n.Expect(deploy).To(fresh)
			n.Eventually(deploy).Should(fresh)
			n.Consistently(deploy).Should(fresh)
			n.Expect(failureOf(func(g Gomega) { g.Expect(deploy).NotTo(fresh.Now()) })).To(ContainSubstring("should not"))
			n.Expect(deploy).NotTo(n.logged("old").Since(since).Now())
		})
		onNode(t, name+", logged during it", 1, func(n *node) {
			since := start(n)
			time.AfterFunc(50*time.Millisecond, func() { n.print("new") })
			n.Expect(deploy).To(HaveLogged(Equal("new\n")).On(n.cluster).Since(since).Within(5 * time.Second))
		})
	}
}

func TestHangingLogsEndNearTheTimeout(t *testing.T) {
	for _, timeout := range []time.Duration{500 * time.Millisecond, 2 * time.Second, time.Minute} {
		onNode(t, timeout.String(), 8, func(n *node) {
			n.fault = hang
			n.Expect(n.logged("up").Within(timeout).Match(deploy)).Error().To(MatchError(ContainSubstring("no answer from its kubelet")))
			n.Expect(time.Since(fakeapi.Epoch)).To(BeNumerically("~", timeout, time.Second))
		})
	}
	onNode(t, "in every form", 8, func(n *node) {
		n.fault = hang
		n.neitherYesNorNo(n.logged("up"), ContainSubstring("no answer from its kubelet"))
	})
	onNode(t, "they do not hold up the one that answers", 8, func(n *node) {
		n.fault = func(pod string, r *http.Request) (int, string) {
			if pod == "web-v1-7" {
				return 0, ""
			}
			return hang(pod, r)
		}
		n.print("up")
		n.Expect(deploy).To(n.logged("up"))
		n.Expect(deploy).To(n.logged("up").Now())
		n.Expect(time.Since(fakeapi.Epoch)).To(BeZero())
	})
	onNode(t, "a stream that stalls hides no line", 1, func(n *node) {
		n.fault = func(pod string, r *http.Request) (int, string) {
			if r.URL.Query().Has("follow") {
				return hang(pod, r)
			}
			return 0, ""
		}
		time.AfterFunc(time.Second, func() { n.print("panic") })
		n.Expect(deploy).To(n.logged("panic").Within(2 * time.Second))
	})
}

func TestNoLogReadIsNoNo(t *testing.T) {
	onNode(t, "no pods", 0, func(n *node) { n.neitherYesNorNo(n.logged("panic"), ContainSubstring("no log to read")) })
	for says, change := range map[string]fakeapi.Change{
		"ImagePullBackOff": fakeapi.Waiting("ImagePullBackOff", "back-off"),
		"Unschedulable":    fakeapi.Unschedulable,
	} {
		onNode(t, says, 2, func(n *node) {
			n.neitherYesNorNo(n.logged("panic"), And(ContainSubstring("no log to read"), ContainSubstring(says)))
			n.neitherYesNorNo(n.logged("panic").InContainer("typo"), ContainSubstring(`container named "typo"`))
		}, change)
	}
	onNode(t, "forbidden", 2, func(n *node) {
		n.fault = when("container", http.StatusForbidden, "")
		n.neitherYesNorNo(n.logged("panic"), ContainSubstring("cannot read the log"))
		n.Expect(time.Since(fakeapi.Epoch)).To(BeZero())
	})
	onNode(t, "Eventually waits for the first", 1, func(n *node) {
		time.AfterFunc(3*time.Second, func() { n.api.Put(fakeapi.Web(1)[2]) })
		n.print("up")
		n.Eventually(deploy, "10s", "1s").Should(n.logged("up"))
	}, fakeapi.Waiting("ContainerCreating", ""))
}
