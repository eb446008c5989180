package wiring_test

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
)

func TestFailedSetUpLeavesNodeLogsAndNoCluster(t *testing.T) {
	if inChild() {
		switch variant() {
		case "start":
			framework.Bootstrap(lender{duringStart: failWithLogs})
		case "manifests":
			framework.Bootstrap(lender{}, framework.WithManifests("missing.yaml"))
		default:
			SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
				handle := framework.Provision(ctx, lender{})
				if variant() == "panic" {
					panic("the installer broke")
				}
				return handle
			}, func(ctx SpecContext, handle []byte) {
				framework.Join(ctx, handle)
				Fail("the second half broke")
			})
		}
		It("never runs", func() { record("spec") })
		framework.Run(t, "child")
		return
	}
	for name, cause := range map[string]string{
		"start": "the engine refused", "manifests": "missing.yaml", "panic": "the installer broke", "join": "the second half broke",
	} {
		t.Run(name, func(t *testing.T) {
			c := newChild(t)
			c.Expect(c.run(1)).To(ContainSubstring(cause))
			c.expectNoLeak()
			c.Expect(c.ledger()).NotTo(ContainElement("spec"))
			setUp := c.testCase("[SynchronizedBeforeSuite]")
			c.Expect(setUp.Paths[0]).To(HaveSuffix("report.html"))
			c.Expect(setUp.File("kubelet.log")).To(Equal("the kubelet's last words\n"))
			c.Expect(setUp.File("")).NotTo(ContainSubstring("hunter2"))
		})
	}
}

func TestFailedInstallInTheFirstHalfHasItsPods(t *testing.T) {
	if inChild() {
		SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
			handle := framework.Provision(ctx, lender{})
			cluster := framework.Join(ctx, handle)
			DeferCleanup(removePods, cluster, "kube-system")
			Expect(crashingPod(ctx, cluster, "kube-system", "operator")).To(BeRunningWithAllPods().Now())
			return handle
		}, func([]byte) {})
		It("never runs", func() {})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.run(1)
	c.expectNoLeak()
	setUp := c.testCase("[SynchronizedBeforeSuite]")
	c.Expect(setUp.Files("report.html")[0]).To(ContainSubstring("Pod kube-system/operator"))
	c.Expect(setUp.File("operator-app.previous.log")).To(Equal("previous run of app\n"))
	c.Expect(setUp.Files("kubelet.log")).To(HaveLen(1))
}

// untilSignalled holds a step until the parent has sent its signals and Ginkgo has had time to act on them.
func untilSignalled(step string) {
	record(step)
	for {
		if _, err := os.Stat(childPath("signalled")); err == nil {
			time.Sleep(time.Second)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestSignalLeavesNoCluster(t *testing.T) {
	if inChild() {
		var provider lender
		switch variant() {
		case "start":
			provider.duringStart = func(ctx context.Context) error { record("here"); <-ctx.Done(); return ctx.Err() }
		case "abandoned": // the start succeeds after Ginkgo has given up on its node
			provider.duringStart = func(context.Context) error { untilSignalled("here"); return nil }
		case "stop":
			provider.duringStop = func() { untilSignalled("here") }
		}
		SynchronizedBeforeSuite(func() []byte { return framework.Provision(context.Background(), provider) },
			func(ctx SpecContext, handle []byte) { framework.Join(ctx, handle) })
		It("waits", func(ctx SpecContext) {
			switch variant() {
			case "spec":
				target := kube.Ref("deploy", framework.Namespace(ctx), "never")
				record("here")
				Expect(target).To(BeRunningWithAllPods())
			case "twice":
				record("here")
				<-ctx.Done()
				untilSignalled("here again")
			}
		})
		framework.Run(t, "child")
		return
	}
	for name, sig := range map[string]os.Signal{
		"start": os.Interrupt, "abandoned": syscall.SIGTERM, "spec": syscall.SIGTERM, "twice": os.Interrupt, "stop": os.Interrupt,
	} {
		t.Run(name, func(t *testing.T) {
			c := newChild(t)
			c.mayMiss = ContainSubstring("/never")
			c.start()
			c.signalAt("here", sig)
			if name == "twice" {
				c.signalAt("here again", sig)
			}
			c.write("signalled", "")
			c.Expect(c.wait(1)).To(ContainSubstring("Interrupted by User"))
			c.expectNoLeak()
			if name == "spec" {
				c.Expect(c.testCase("waits").File("report.html")).To(ContainSubstring("Interrupted by User"))
			}
		})
	}
}

func TestGoTestTimeoutLeavesNoCluster(t *testing.T) {
	if inChild() {
		framework.Bootstrap(lender{})
		It("outlasts go test", func(ctx SpecContext) {
			if variant() == "deaf" {
				time.Sleep(time.Hour)
			}
			Expect(kube.Ref("deploy", "default", "never")).To(BeRunningWithAllPods().WithContext(ctx))
		})
		framework.Run(t, "child")
		return
	}
	t.Run("waiting", func(t *testing.T) {
		c := newChild(t)
		c.mayMiss = ContainSubstring("/never")
		c.Expect(c.run(1, "-test.timeout=21s")).To(ContainSubstring("before go test's -timeout"))
		c.expectNoLeak()
		c.Expect(c.testCase("outlasts").File("report.html")).To(ContainSubstring("suite timeout"))
	})
	t.Run("deaf", func(t *testing.T) {
		c := newChild(t)
		c.Expect(c.run(2, "-test.timeout=21s")).To(ContainSubstring("go test's -timeout is about to end the process"))
		c.expectNoLeak()
	})
}

func TestKeep(t *testing.T) {
	if inChild() {
		framework.Bootstrap(lender{})
		It("first", func() {})
		It("second", FlakeAttempts(2), func(ctx SpecContext) {
			if variant() == "failed" {
				record("namespace", framework.Namespace(ctx))
			}
			if variant() == "failed" || variant() == "flaked" && CurrentSpecReport().NumAttempts == 1 {
				Fail("as planned")
			}
		})
		framework.Run(t, "child")
		return
	}
	t.Run("always", func(t *testing.T) {
		c := newChild(t, "ALLPODS_KEEP=always")
		c.Expect(c.run(0)).To(ContainSubstring("reach it like so"))
		c.Expect(c.ledger()).To(Equal([]string{"start", "keep"}))
	})
	t.Run("failed", func(t *testing.T) {
		c := newChild(t, "ALLPODS_KEEP=failed")
		c.Expect(c.runGinkgo(1, []string{"a"}, "--procs=2")).To(ContainSubstring("reach it like so"))
		c.Expect(c.ledger()).To(And(ContainElement("keep"), Not(ContainElement("stop"))))
		c.Expect(c.recorded("namespace")).To(HaveEach(WithTransform(c.namespacePhase, Equal("Active"))))
	})
	t.Run("flaked", func(t *testing.T) {
		c := newChild(t, "ALLPODS_KEEP=failed")
		c.run(0)
		c.expectNoLeak()
	})
}
