package main

// These rows measure what package framework records of a spec that passes. Ginkgo runs one suite in a process, so each
// row starts this program again, and reads its figures from a file.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/internal/fixture"
)

// suiteCommand is the first argument with which this program is the suite of a row. The row and a folder follow it.
const suiteCommand = "suite"

const (
	recordedRounds = 11
	customKinds    = 10
	// These are the limits that docs/evidence.md states. statedObjects of objectBytes each fill a namespace's 4 MiB.
	statedTargets, statedVersions, statedObjects = 50, 40, 200
	objectBytes                                  = 20 << 10
)

// suiteFigures are what a suite has measured.
type suiteFigures struct {
	// Spec is the time of a whole spec, with its namespace's removal, and Plain that of its body in a namespace that is not watched.
	Spec, Plain time.Duration
	// Extra and ExtraCPU are what watching adds to the body.
	Extra, ExtraCPU time.Duration
	// These are the bytes that are held at a limit, and at ten times as much.
	Targets, Versions, Objects [2]int
}

func (b *bench) recordingTime(ctx context.Context) error {
	f, err := b.runSuite(ctx)
	if err != nil {
		return err
	}
	share := 100 * ratio(max(f.Extra, f.ExtraCPU), f.Spec)
	b.add(result{
		measure: fmt.Sprintf("Time that recording adds to a passing spec, with %d custom kinds installed (median of %d)", customKinds, recordedRounds),
		target:  "At most 3% of the spec's time",
		ours:    fmt.Sprintf("%s by the clock, %s of CPU (%.1f%%)", span(f.Extra), span(f.ExtraCPU), share),
		beside:  fmt.Sprintf("the spec takes %s, and its body alone %s", span(f.Spec), span(f.Plain)),
		met:     share <= 3,
	})
	return nil
}

func (b *bench) recordingHeap(ctx context.Context) error {
	f, err := b.runSuite(ctx)
	if err != nil {
		return err
	}
	add := func(what string, limit, bound int, held [2]int) {
		b.add(result{
			measure: fmt.Sprintf("Heap that a passing spec holds for %s / %s %s", count(limit), count(10*limit), what),
			target:  fmt.Sprintf("At most %s KiB", count(bound>>10)),
			ours:    fmt.Sprintf("%s / %s KiB", count(held[0]>>10), count(held[1]>>10)),
			met:     max(held[0], held[1]) <= bound,
		})
	}
	// Each bound is what the limit allows, a quarter more for the allocator, and 256 KiB for all else.
	add("targets", statedTargets, 256<<10, f.Targets)
	add("versions of an object of 20 KiB", statedVersions, statedVersions*objectBytes*5/4+256<<10, f.Versions)
	add("objects of 20 KiB", statedObjects, 4<<20*5/4+256<<10, f.Objects)
	return nil
}

func (b *bench) runSuite(ctx context.Context) (f suiteFigures, err error) {
	self, err := os.Executable()
	if err != nil {
		return f, err
	}
	dir, err := os.MkdirTemp("", "allpods-bench-")
	if err != nil {
		return f, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var kinds strings.Builder
	for i := range customKinds {
		fmt.Fprintf(&kinds, customKind, i)
	}
	manifest := filepath.Join(dir, "kinds.yaml")
	err = errors.Join(os.WriteFile(manifest, []byte(kinds.String()), 0o600), os.WriteFile(filepath.Join(dir, "kubeconfig"), b.kwok.instance.Kubeconfig(), 0o600))
	if err == nil {
		err = b.kwok.Apply(ctx, "", manifest)
	}
	if err != nil {
		return f, err
	}
	if out, err := exec.CommandContext(ctx, self, suiteCommand, b.step.row, dir).CombinedOutput(); err != nil {
		return f, fmt.Errorf("the suite: %w\n%s", err, out)
	}
	content, err := os.ReadFile(filepath.Join(dir, "figures.json"))
	if err != nil {
		return f, err
	}
	err = json.Unmarshal(content, &f)
	return f, err
}

const customKind = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.g%[1]d.example.io}
spec:
  group: g%[1]d.example.io
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// measuringSuite is the other process.
type measuringSuite struct {
	site
	suiteFigures
	failed bool
}

// Fail is how Ginkgo tells of a failure.
func (s *measuringSuite) Fail() { s.failed = true }

func runMeasuringSuite(row, dir string) error {
	cluster, err := kube.FromKubeconfig(filepath.Join(dir, "kubeconfig"))
	if err != nil {
		return err
	}
	defer func() { _ = cluster.Close() }()
	s := &measuringSuite{site: site{Cluster: cluster}}
	ginkgo.BeforeSuite(func() { framework.Use(cluster) })
	if row == "recording" {
		s.declareTimedSpecs()
	} else {
		s.declareHeavySpecs()
	}
	if ginkgo.RunSpecs(s, row, framework.NodeContexts()); s.failed {
		return errors.New("a spec failed")
	}
	content, err := json.Marshal(s.suiteFigures)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "figures.json"), content, 0o600))
}

func must(err error) {
	if err != nil {
		ginkgo.Fail(err.Error(), 1)
	}
}

func (s *measuringSuite) declareTimedSpecs() {
	ginkgo.Describe("a spec", ginkgo.Ordered, func() {
		ginkgo.It("rolls out", func(ctx ginkgo.SpecContext) {
			began := time.Now()
			ginkgo.DeferCleanup(func() { s.Spec = time.Since(began) })
			must(s.rollOut(ctx, framework.Namespace(ctx)))
		})
		ginkgo.It("rolls out in watched and in plain namespaces by turns", func(ctx ginkgo.SpecContext) { must(s.compare(ctx)) })
	})
}

// compare times each body together with the start of its namespace's watches, which run beside it.
func (s *measuringSuite) compare(ctx context.Context) error {
	var plain, watched stopwatch
	var namespaces []string
	for range recordedRounds {
		ns, err := s.namespace(ctx)
		if err == nil {
			err = plain.time(func() error { return s.rollOut(ctx, ns) })
		}
		if err != nil {
			return err
		}
		ns = framework.Namespace(ctx)
		namespaces = append(namespaces, ns)
		if err := watched.time(func() error { return s.rollOut(ctx, ns) }); err != nil {
			return err
		}
	}
	s.Plain, s.Extra, s.ExtraCPU = median(plain.wall), median(watched.wall)-median(plain.wall), median(watched.cpu)-median(plain.cpu)
	// Their clean-ups would wait for one after the other.
	for _, ns := range namespaces {
		if err := s.Client().CoreV1().Namespaces().Delete(ctx, ns, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// rollOut creates a Deployment, updates it and scales it up, and waits after each.
func (s *measuringSuite) rollOut(ctx context.Context, ns string) error {
	deployments := s.Client().AppsV1().Deployments(ns)
	deploy, err := deployments.Create(ctx, fixture.Deployment("web", replicas), metav1.CreateOptions{})
	for _, patch := range []string{`{}`, `{"spec":{"template":{"metadata":{"annotations":{"revision":"2"}}}}}`, `{"spec":{"replicas":5}}`} {
		if err == nil {
			deploy, err = deployments.Patch(ctx, deploy.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		}
		if err == nil {
			_, err = checker.WaitForPods(ctx, s.Cluster, deploy, checker.Options{})
		}
	}
	return err
}

func (s *measuringSuite) declareHeavySpecs() {
	ginkgo.Describe("a spec", ginkgo.Ordered, func() {
		// What is held until a spec ends is what has been freed when the next begins.
		var held int
		for i, targets := range []int{statedTargets, 10 * statedTargets} {
			ginkgo.It(fmt.Sprint("has targets ", targets), func(ctx ginkgo.SpecContext) {
				must(s.assertOn(ctx, targets))
				held = liveHeap()
			})
			ginkgo.It(fmt.Sprint("follows targets ", targets), func() { s.Targets[i] = max(0, held-liveHeap()) })
		}
		ginkgo.It("has custom objects", func(ctx ginkgo.SpecContext) { must(s.fill(ctx, framework.Namespace(ctx))) })
	})
}

// assertOn waits for so many different selectors, which all match the pods of one Deployment.
func (s *measuringSuite) assertOn(ctx context.Context, targets int) error {
	deploy, err := s.deployUp(ctx)
	for i := 0; i < targets && err == nil; i++ {
		_, err = checker.WaitForPods(ctx, s.Cluster, kube.Selector(deploy.Namespace, fmt.Sprint("app,other!=", i)), checker.Options{})
	}
	return err
}

// fill measures how the heap grows as one object changes, and then as more are made.
func (s *measuringSuite) fill(ctx context.Context, ns string) error {
	client, err := dynamic.NewForConfig(s.Config())
	if err != nil {
		return err
	}
	things := client.Resource(schema.GroupVersionResource{Group: "g0.example.io", Version: "v1", Resource: "things"}).Namespace(ns)
	create := func(i int) error {
		_, err := things.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "g0.example.io/v1", "kind": "Thing", "metadata": map[string]any{"name": fmt.Sprint("thing", i)},
			"spec": map[string]any{"text": strings.Repeat("x", objectBytes-500)},
		}}, metav1.CreateOptions{})
		return err
	}
	change := func(i int) error {
		_, err := things.Patch(ctx, "thing-1", types.MergePatchType, fmt.Appendf(nil, `{"spec": {"revision": %d}}`, i), metav1.PatchOptions{})
		return err
	}
	if err := errors.Join(create(-1), sleep(ctx, time.Second), awaitIdle(ctx)); err != nil {
		return err
	}
	before := liveHeap()
	grow := func(held *[2]int, limit int, write func(i int) error) error {
		for stage, ends := range [][2]int{{0, limit}, {limit, 10 * limit}} {
			var group errgroup.Group
			group.SetLimit(4)
			for i := ends[0]; i < ends[1]; i++ {
				group.Go(func() error { return write(i) })
			}
			if err := errors.Join(group.Wait(), awaitIdle(ctx)); err != nil {
				return err
			}
			held[stage] = liveHeap() - before
		}
		return nil
	}
	if err := grow(&s.Versions, statedVersions, change); err != nil {
		return err
	}
	return grow(&s.Objects, statedObjects, create)
}
