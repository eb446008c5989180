package framework

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/evidence"
	"github.com/allpods/allpods/internal/junit"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
)

const suiteNameLength = 40

// hookFailures sees to it that onFailure runs if n's spec fails, where Ginkgo allows that.
func hookFailures(n node) {
	if !n.kind.Is(setUpNodes) || n.firstHalf {
		return
	}
	var covered bool
	process.update(func(p *processFacts) {
		covered = p.suiteHook
		p.suiteHook = covered || n.kind.Is(suiteSetUpNodes)
	})
	if !covered {
		ginkgo.DeferOnFailure(onFailure, ownTimeout)
	}
}

// onFailure takes the evidence, before any clean-up. It never fails, so that the spec's own failure stands alone.
func onFailure(ctx context.Context) {
	n := currentNode()
	var facts processFacts
	process.update(func(p *processFacts) {
		facts = *p
		p.collected = n.attempt()
	})
	if facts.collected == n.attempt() {
		return // several nodes of the spec hooked it
	}
	noteFailure(n.spec, facts)

	recorder.Begin(n.attempt())
	subjects := recorder.Subjects()
	for _, m := range facts.members {
		subjects = evidence.Include(subjects, podcache.ClusterOf(m.cluster), m.evidenceFrom)
	}
	location := n.spec.Failure.Location
	location.FileName = evidence.WorkspacePath(location.FileName)
	failure := evidence.Failure{
		Spec: junit.Title(n.spec), State: n.spec.State.String(), Message: junit.FailureText(n.spec),
		Location: location.String(), Attempt: max(n.spec.NumAttempts, 1), Process: n.spec.ParallelProcess,
	}
	if n.firstHalf && !n.spec.Failed() {
		failure = setUpFailure() // Ginkgo has not recorded it yet
	}
	folders := make([]*evidence.Folder, len(subjects))
	var collecting sync.WaitGroup
	for i, subject := range subjects {
		s := settingsOf(subject.Cluster)
		folders[i] = evidence.NewFolder(suiteName(), failure, cmp.Or(s.name, subject.Cluster.Name()))
		collecting.Go(func() {
			ctx, cancel := cleanUpContext(ctx, s.evidenceTimeout)
			defer cancel()
			folders[i].Collect(ctx, subject)
			folders[i].Finish()
		})
	}
	collecting.Wait()
	// The last entry gets the first markers, and the first subject is the cluster that was last asserted on.
	for _, folder := range slices.Backward(folders) {
		attach(folder, false)
	}
}

// noteFailure tells the leases, in this process or another, for ALLPODS_KEEP and for node logs.
func noteFailure(spec types.SpecReport, facts processFacts) {
	if spec.LeafNodeType.Is(suiteSetUpNodes) {
		for _, l := range facts.leases {
			l.setUpFailed.Store(true)
		}
	}
	if spec.NumAttempts < spec.MaxFlakeAttempts && !spec.State.Is(types.SpecStateInterrupted|types.SpecStateAborted) {
		return // it may yet pass
	}
	for _, m := range facts.members {
		if m.runDir == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(m.runDir, failedFile), nil, 0o600); err != nil {
			ginkgo.GinkgoWriter.Println("allpods: ALLPODS_KEEP will not learn of this failure:", err)
		}
	}
}

// attachSetUpEvidence saves the node logs of a cluster whose set-up failed. It runs during clean-up, since
// Ginkgo has no failure hook for the function that provisions.
func (l *lease) attachSetUpEvidence(ctx context.Context) {
	l.mu.Lock()
	instance, h, startErr, released := l.instance, l.handle, l.startErr, l.released
	l.mu.Unlock()
	var logged interface{ LogDir() string }
	hasLogs := errors.As(startErr, &logged) && logged.LogDir() != ""
	if released || !l.failedInSetUp() || instance == nil && !hasLogs {
		return
	}

	failure := setUpFailure()
	if startErr != nil {
		failure.Message = startErr.Error()
	}
	folder := evidence.NewFolder(suiteName(), failure, l.name)
	ctx, cancel := cleanUpContext(ctx, l.evidenceTimeout)
	defer cancel()
	if hasLogs {
		folder.CopyNodeLogs(logged.LogDir())
	}
	// Where the failure hook ran, it has covered the pods.
	if instance != nil && !l.setUpFailed.Load() {
		if cluster, err := h.connect(l.settings); err == nil {
			folder.Collect(ctx, evidence.Subject{Cluster: podcache.ClusterOf(cluster), Named: l.evidenceFrom})
			_ = cluster.Close() // it wrote no file to remove
		}
	}
	if collector, ok := instance.(kube.LogCollector); ok {
		folder.CollectNodeLogs(ctx, collector)
	}
	folder.Finish()
	attach(folder, true)
}

func setUpFailure() evidence.Failure {
	return evidence.Failure{
		Spec: "Set-up", State: "failed", Attempt: 1, Process: ginkgo.GinkgoParallelProcess(),
		Message: "The suite's set-up failed after the cluster had started. Its test case has the message.",
	}
}

func attach(folder *evidence.Folder, setUp bool) {
	if err := folder.Err(); err != nil {
		ginkgo.GinkgoWriter.Println(text.Block(fmt.Sprint("allpods: evidence is incomplete: ", err)))
	}
	files := folder.Files()
	if len(files) == 0 {
		return
	}
	attachments := junit.Attachments{Page: files[0], SetUp: setUp}
	for _, file := range files {
		attachments.Paths = append(attachments.Paths, evidence.WorkspacePath(file))
	}
	ginkgo.AddReportEntry(junit.EntryName, attachments)
}

// suiteName is the suite's part of a file name: its description, or without [Run] its folder.
func suiteName() string {
	name := process.facts().description
	if dir, err := os.Getwd(); name == "" && err == nil {
		name = filepath.Base(dir)
	}
	return text.FileName(cmp.Or(text.Slug(name, suiteNameLength), name), suiteNameLength)
}
