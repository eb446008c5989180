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
	"sync/atomic"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/evidence"
	"github.com/allpods/allpods/internal/junit"
	"github.com/allpods/allpods/internal/lifecycle"
	"github.com/allpods/allpods/internal/text"
)

const suiteNameLength = 40

var (
	// suiteIsHooked is set once a failure hook covers the whole suite.
	suiteIsHooked atomic.Bool
	// lastCollected is the last attempt whose evidence was taken.
	lastCollected atomic.Value
	// setUpLogs holds, by the name of a cluster, the []evidence.ContainerName whose logs the set-up's failure hook has saved.
	setUpLogs sync.Map
)

// hookFailures sees to it that onFailure runs if n's spec fails, where Ginkgo allows that.
func hookFailures(n node) {
	if n.kind.Is(setUpNodes) && !n.firstHalf && !suiteIsHooked.Load() {
		suiteIsHooked.Store(n.kind.Is(suiteSetUpNodes))
		ginkgo.DeferOnFailure(onFailure, ownTimeout)
	}
}

// onFailure takes the evidence, before any clean-up. It never fails, so that the spec's own failure stands alone.
func onFailure(ctx context.Context) {
	n := currentNode()
	if lastCollected.Swap(n.attempt()) == n.attempt() {
		return // several nodes of the spec hooked it
	}
	noteFailure(n.spec)

	recorder.Begin(n.attempt())
	subjects := recorder.Subjects()
	for _, used := range inUse.all() {
		subjects = evidence.Include(subjects, used.askedEvidence(used.cluster))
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
	failure.Began, failure.Steps = stepsOf(n.spec)
	folders := make([]*evidence.Folder, len(subjects))
	var collecting sync.WaitGroup
	for i, subject := range subjects {
		s := inUse.settingsOf(subject.Cluster)
		folders[i] = evidence.NewFolder(suiteName(), failure, cmp.Or(s.name, subject.Cluster.Name()))
		collecting.Go(func() {
			ctx, cancel := lifecycle.CleanUpContext(ctx, s.evidenceTimeout)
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
	if n.spec.LeafNodeType.Is(suiteSetUpNodes) {
		for i, folder := range folders {
			setUpLogs.Store(inUse.settingsOf(subjects[i].Cluster).name, folder.SavedLogs())
		}
	}
}

// stepsOf returns when the latest attempt of a spec began, and its calls of By.
func stepsOf(spec types.SpecReport) (began time.Time, steps []evidence.Step) {
	began = spec.StartTime
	for _, event := range spec.SpecEvents {
		switch event.SpecEventType {
		case types.SpecEventSpecRetry, types.SpecEventSpecRepeat:
			began, steps = event.TimelineLocation.Time, nil
		case types.SpecEventByStart:
			steps = append(steps, evidence.Step{At: event.TimelineLocation.Time, Text: event.Message})
		}
	}
	return began, steps
}

// noteFailure tells the process that started the clusters, for ALLPODS_KEEP and for node logs.
func noteFailure(spec types.SpecReport) {
	if spec.LeafNodeType.Is(suiteSetUpNodes) {
		for _, c := range started.All() {
			c.LaterStepFailed.Store(true)
		}
	}
	if spec.NumAttempts < spec.MaxFlakeAttempts && !spec.State.Is(types.SpecStateInterrupted|types.SpecStateAborted) {
		return // it may yet pass
	}
	for _, used := range inUse.all() {
		if used.handle.RunDir == "" {
			continue
		}
		if err := used.handle.NoteFailure(); err != nil {
			ginkgo.GinkgoWriter.Println("allpods: ALLPODS_KEEP will not learn of this failure:", err)
		}
	}
}

// attachSetUpEvidence saves the node logs of a cluster whose set-up failed. It runs during clean-up, since
// Ginkgo has no failure hook for the function that provisions.
func attachSetUpEvidence(ctx context.Context, c *lifecycle.Cluster, s settings) {
	state, failed := c.EndSetUp()
	var logged interface{ LogDir() string }
	hasLogs := errors.As(state.Err, &logged) && logged.LogDir() != ""
	if !failed || state.Instance == nil && !hasLogs {
		return
	}

	failure := setUpFailure()
	if state.Err != nil {
		failure.Message = state.Err.Error()
	}
	folder := evidence.NewFolder(suiteName(), failure, c.Name)
	ctx, cancel := lifecycle.CleanUpContext(ctx, s.evidenceTimeout)
	defer cancel()
	// Where the failure hook ran, it has covered the pods.
	if saved, ok := setUpLogs.Load(c.Name); ok {
		folder.OmitLogs(saved.([]evidence.ContainerName))
	} else if cluster, ok := state.Connection.(*kube.Cluster); ok && !c.LaterStepFailed.Load() {
		folder.Collect(ctx, s.askedEvidence(cluster))
	}
	if hasLogs {
		folder.CopyNodeLogs(logged.LogDir())
	} else if collector, ok := state.Instance.(kube.LogCollector); ok {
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
	name := runner.description
	if dir, err := os.Getwd(); name == "" && err == nil {
		name = filepath.Base(dir)
	}
	return text.FileName(cmp.Or(text.Slug(name, suiteNameLength), name), suiteNameLength)
}
