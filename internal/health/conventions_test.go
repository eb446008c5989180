package health_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
)

func TestAStatusThatSaysNo(t *testing.T) {
	for _, c := range []struct{ spec, status, want string }{
		{"", "readyWorkerReplicas: 1, desiredWorkerReplicas: 2", "status.readyWorkerReplicas is 1, and status.desiredWorkerReplicas is 2"},
		{"", "desiredNumberScheduled: 3, numberReady: 2", "status.numberReady is 2, and status.desiredNumberScheduled is 3"},
		{"", "replicas: 3, updatedReplicas: 2, " + conditions("Available=True"), "status.updatedReplicas is 2, and status.replicas is 3"},
		{"replicas: 2", "readyReplicas: 0", "status.readyReplicas is 0, and spec.replicas is 2"},
		{"instances: 3", "readyInstances: 2", "spec.instances is 3"},
		{"", "readyReplicas: 0", "status.readyReplicas is 0"},
		{"", "unavailableReplicas: 1", "status.unavailableReplicas is 1"},
		{"", `ready: "1/3"`, "status.ready is 1"},
		{"", "workers: {ready: 1, desired: 2}", "status.workers.ready is 1"},
		{"replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}", "updatedReplicas: 1", "status.updatedReplicas is 1"},

		{"", conditions("Available=True", "ReplicaFailure=True/FailedCreate"), "ReplicaFailure is True: FailedCreate"},
		{"", conditions("Ready=True", "Stalled=True"), "Stalled is True"},
		{"", conditions("StartupPolicyInProgress=True/InOrderStartupPolicyInProgress"), "StartupPolicyInProgress is True"},
		{"", conditions("Ready=False"), "Ready is False"},
		{"", conditions("Ready=Unknown"), "Ready is Unknown"},
		{"", conditions("Available=Degraded"), "Available is Degraded"},
		{"", conditions("NotReady=True"), "NotReady is True"},
		{"", conditions("Ready=True", "DatabaseReady=False"), "DatabaseReady is False"},
		{"", conditions("Available=True", "Progressing=True/ReplicaSetUpdated"), "Progressing is True"},
		{"", conditions("Available=True", "Progressing=True/WaitingForPodsReady"), "Progressing is True"},
		{"", conditions("Available=True", "Progressing=False/ProgressDeadlineExceeded"), "ProgressDeadlineExceeded"},
		{"", "conditions: {Ready: {status: false}}", "Ready is False"},
		{"", "members: [{" + conditions("Healthy=False") + "}]", "in status.members[0], its condition Healthy is False"},
		{"replicas: 0", conditions("Ready=False/ReconcileError"), "ReconcileError"},

		{"", "phase: Degraded, message: no quorum", `status.phase is "Degraded": no quorum`},
		{"", "phase: Pending, " + conditions("Ready=True"), `status.phase is "Pending"`},
		{"", "state: NOT_READY", "status.state"},
		{"", "status: Electing a leader", "status.status"},
		{"", "phase: Paused", "status.phase"},
		{"", "phase: Ready, health: red", "status.health"},
		{"", "database: {state: CrashLoopBackOff}", "status.database.state"},
		{"", "ready: false", "status.ready is false"},
		{"", "failureMessage: out of disks", "out of disks"},
	} {
		t.Run(c.status, func(t *testing.T) {
			vetoes := judge(t, "spec: {"+c.spec+"}, status: {"+c.status+"}", workload.KindRule{})
			expectVeto(t, vetoes, c.want)
			NewWithT(t).Expect(vetoes).To(HaveEach(HaveField("Message", ContainSubstring("KindRule.Settled"))))
		})
	}
}

func TestAStatusWithNothingAgainstIt(t *testing.T) {
	for _, c := range []struct{ spec, status string }{
		{"replicas: 2", "replicas: 2, readyReplicas: 2, updatedReplicas: 2, unavailableReplicas: 0"},
		{"replicas: 2", "replicas: 2, currentReplicas: 0, currentVersion: 1, maxReplicas: 9"},
		{"size: 100", "readyReplicas: 1"},
		{"replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", "replicas: 3, updatedReplicas: 1"},
		{"replicas: 0", "readyReplicas: 0, phase: Stopped, " + conditions("Ready=False/ScaledToZero")},
		{"", "url: somewhere"},
		{"", "phase: Running"},
		{"", "phase: UpgradeComplete"},
		{"", "phase: Cluster in healthy state"},
		{"", "state: Replicating, lastBackup: {phase: Failed}, desiredState: Stopped"},
		{"", conditions("Available=True", "Progressing=True/NewReplicaSetAvailable")},
		{"", conditions("Available=True", "Progressing=False/GroupsProgressing", "Degraded=False")},
		{"", conditions("Ready=True", "Active=False/NoTraffic", "UpgradeAvailable=False", "Warning=True/Deprecated")},
		{"", conditions("Ready=True", "MonitoringReady=False/Disabled", "LastBackupSucceeded=False")},
		{"", conditions("NoErrors=True", "ScalingActive=True")},
		{"", `conditions: [{type: Ready, status: "True"}, {type: CacheReady, status: "False", severity: Info}]`},
		{"", `conditions: [{type: Creating, status: "True", lastTransitionTime: "2024-01-01T00:00:00Z"},
			{type: Ready, status: "True", lastTransitionTime: "2024-01-01T00:01:00Z"}]`},
	} {
		t.Run(c.status, func(t *testing.T) {
			expectVeto(t, judge(t, "spec: {"+c.spec+"}, status: {"+c.status+"}", workload.KindRule{}), "")
		})
	}
}

func TestCountersTellHowFarShortTheyAre(t *testing.T) {
	vetoes := judge(t, "spec: {replicas: 5}, status: {readyReplicas: 4, availableReplicas: 3, updatedReplicas: 1}", workload.KindRule{})
	NewWithT(t).Expect(vetoes).To(ConsistOf(
		And(HaveField("Reason", health.Counter), HaveField("Short", 2), HaveField("Revision", false)),
		And(HaveField("Reason", health.Counter), HaveField("Short", 4), HaveField("Revision", true)),
	))
}

func TestAStatusThatNobodyWrote(t *testing.T) {
	g := NewWithT(t)
	for _, fields := range []string{"spec: {}", "status: null", "status: {}", `status: {conditions: [], phase: "", inner: {}}`} {
		g.Expect(judge(t, fields, workload.KindRule{})).To(ConsistOf(And(
			HaveField("Reason", health.NotObserved),
			HaveField("Message", And(ContainSubstring("no status"), Not(ContainSubstring("KindRule")))),
		)), fields)
		g.Expect(health.Judge(object(t, fields), workload.KindRule{}, health.Options{})).To(BeEmpty(), "a kind that declares none")
	}
}
