package framework

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/evidence"
	"github.com/allpods/allpods/internal/text"
)

const (
	suiteSetUpNodes = types.NodeTypeBeforeSuite | types.NodeTypeSynchronizedBeforeSuite
	// setUpNodes are where Ginkgo allows both DeferCleanup and DeferOnFailure. Elsewhere it exits the process.
	setUpNodes = suiteSetUpNodes | types.NodeTypeBeforeAll | types.NodeTypeBeforeEach | types.NodeTypeJustBeforeEach | types.NodeTypeIt
	afterNodes = types.NodeTypeJustAfterEach | types.NodeTypeAfterEach | types.NodeTypeAfterAll |
		types.NodeTypeAfterSuite | types.NodeTypeSynchronizedAfterSuite

	// ownTimeout lifts Ginkgo's 30 seconds from a teardown node that keeps its own time.
	ownTimeout = ginkgo.NodeTimeout(time.Hour)
)

// node describes the running Ginkgo node. Its kind is zero outside one.
type node struct {
	kind types.NodeType
	// firstHalf is true in the function of a SynchronizedBeforeSuite that only process 1 runs.
	firstHalf bool
	spec      types.SpecReport
}

// currentNode reads the node off the spec's timeline, since Ginkgo has no getter for it.
func currentNode() node {
	n := node{spec: ginkgo.CurrentSpecReport()}
	starts := n.spec.SpecEvents.WithType(types.SpecEventNodeStart)
	if len(starts) > 0 {
		n.kind = starts[len(starts)-1].NodeType
		n.firstHalf = n.kind == types.NodeTypeSynchronizedBeforeSuite && n.spec.ParallelProcess == 1 && len(starts) == 1
	}
	return n
}

// attempt tells one attempt of one spec from all others in this process.
func (n node) attempt() string {
	return fmt.Sprint(n.spec.StartTime.UnixNano(), n.spec.LeafNodeLocation, n.spec.NumAttempts)
}

// mustBeIn fails unless the caller, a function of this package, runs in one of the kinds of node.
func mustBeIn(kinds types.NodeType, cure string) node {
	n := currentNode()
	if n.kind == types.NodeTypeInvalid {
		panic(cure + "; it was called outside any Ginkgo node")
	}
	if !n.kind.Is(kinds) {
		ginkgo.Fail(fmt.Sprintf("%s; it was called in %s", cure, n.kind), 2)
	}
	return n
}

// must fails the running node at the line that called this package.
func must(err error) {
	if err != nil {
		ginkgo.Fail(text.Block(err.Error()), 2)
	}
}

// announce shows body whether or not the node fails, in serial and in parallel runs.
func announce(title, body string) {
	ginkgo.AddReportEntry("allpods "+title, text.Block(body), ginkgo.ReportEntryVisibilityAlways, ginkgo.Offset(1))
}

// enterNode runs around every node, so that waits end with it, log to it, and tell it what they saw.
func enterNode(ctx context.Context, body func(context.Context)) {
	n := currentNode()
	attempt := n.attempt()
	recorder.Begin(attempt)
	hookFailures(n)

	defer current.Enter(current.TestNode{Context: ctx, Observer: observer{recorder.Attempt(attempt), ctx}})()

	// Ginkgo has no failure hook for the first half, where suites install things and wait for them.
	returned := false
	defer func() {
		if n.firstHalf && !returned && len(inUse.all()) > 0 {
			onFailure(context.WithoutCancel(ctx))
		}
	}()
	body(ctx)
	returned = true
}

// observer shows the waits of a node on its timeline and in its progress reports, and records them as evidence.
type observer struct {
	evidence.Attempt
	node context.Context
}

func (observer) Log(line string) { ginkgo.GinkgoWriter.Println(text.Block(line)) }

func (o observer) Progress(report func() string) (detach func()) {
	if spec, ok := o.node.(ginkgo.SpecContext); ok {
		return spec.AttachProgressReporter(report)
	}
	return func() {}
}
