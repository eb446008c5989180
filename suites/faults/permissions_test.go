package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/roles"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

// account returns a connection whose user has nothing but a Role with these rules in the stage's namespace.
func account(s *stage.Stage, rules ...rbacv1.PolicyRule) *kube.Cluster {
	s.T.Helper()
	role := stage.Create(s, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{GenerateName: "user-"}, Rules: rules})
	stage.Create(s, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	})
	s.Eventually(func() (*authorizationv1.SubjectAccessReview, error) {
		return s.Client.AuthorizationV1().SubjectAccessReviews().Create(s.Ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: role.Name, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: s.NS, Verb: rules[0].Verbs[0], Group: rules[0].APIGroups[0], Resource: rules[0].Resources[0],
			}},
		}, metav1.CreateOptions{})
	}).Should(HaveField("Status.Allowed", true))
	config := s.Cluster.Config()
	config.Impersonate.UserName = role.Name
	return s.ConnectBy(config)
}

func TestDocumentedRoleServesEveryKind(t *testing.T) {
	s := stage.New(t)
	cluster := account(s, roles.Documented(t, "allpods")...)
	running := BeRunningWithAllPods().On(cluster)
	cron := fixture.CronJob("cronjobs")
	cron.Spec.Schedule = "0 0 29 2 *"
	for _, object := range []stage.Object{
		fixture.Deployment("deployments", 2), fixture.ReplicaSet("replicasets", 1), fixture.StatefulSet("statefulsets", 1),
		fixture.DaemonSet("daemonsets"), fixture.ReplicationController("replicationcontrollers", 1), fixture.Pod("pods"),
	} {
		name := object.GetName()
		tracker := tracking.Start(s, cluster, checker.TrackOptions{Resource: name, LabelSelector: "app=" + name})
		wait := s.Start(kube.Ref(name, s.NS, name), running)
		stage.Create(s, object)
		wait.Passes()
		s.Expect(kube.Selector(s.NS, "app="+name)).To(running)
		_, err := tracker.Gather(s.Ctx)
		s.Must(err)
		tracker.Stop()
	}
	s.Expect(stage.Create(s, fixture.Job("job"))).To(CompleteWithin(stage.Patience).On(cluster))
	s.Expect(stage.Create(s, cron)).To(running.AllowingZero())
}

func TestDocumentedRoleServesEveryMatcher(t *testing.T) {
	s := stage.New(t)
	cluster := account(s, roles.Documented(t, "allpods")...)
	deploy := s.Healthy("web", 1)
	before, err := checker.Pods(s.Ctx, cluster, deploy)
	s.Must(err)
	s.Expect(deploy).To(KeepReadyPods(1).On(cluster).During(func() { s.Roll(deploy, fixture.Revision("new")) }))
	s.Expect(deploy).To(And(
		HaveReplacedPods(before).On(cluster), HaveReadyPods(1).On(cluster), HaveNoRestarts().On(cluster),
		StayRunningFor(time.Second).On(cluster), HaveStatusCondition("Available", "True").On(cluster),
		MatchLive(HaveField("Name", "web")).On(cluster),
	))
	s.Scale(deploy, 2)
	s.Expect(deploy).To(ScaleUpWithin(stage.Patience).On(cluster))
	s.Scale(deploy, 0)
	s.Expect(deploy).To(ScaleDownWithin(stage.Patience).On(cluster))
	s.Delete(deploy)
	s.Expect(deploy).To(BeGoneWithin(stage.Patience).On(cluster))
}

func TestEachPermissionOfTheRoleIsNeededAndNamed(t *testing.T) {
	s := stage.New(t)
	rules := roles.Documented(t, "allpods")
	for i, rule := range rules {
		cluster := account(s, slices.Delete(slices.Clone(rules), i, i+1)...)
		resource := rule.Resources[0]
		words := fmt.Sprintf("cannot %s resource %q", rule.Verbs[0], resource)
		// Their timeouts are far beyond the stage's patience, so these errors are prompt.
		s.Start(kube.Ref(resource, s.NS, "absent"), BeRunningWithAllPods().On(cluster)).Errs(words)
		s.Eventually(func() error {
			tracker, err := checker.Start(s.Ctx, cluster, checker.TrackOptions{Resource: resource, Namespace: s.NS, AllowEmpty: true})
			if err != nil {
				return err
			}
			defer tracker.Stop()
			time.Sleep(50 * time.Millisecond) // a watch is refused after Start has returned
			_, err = tracker.Gather(s.Ctx)
			return err
		}).Should(MatchError(ContainSubstring(words)))
	}
}

func TestNoAccessToPods(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 1)
	cluster := account(s, slices.DeleteFunc(roles.Documented(t, "allpods"), func(r rbacv1.PolicyRule) bool { return r.Resources[0] == "pods" })...)
	s.Start(deploy, BeRunningWithAllPods().On(cluster)).Errs(`cannot list resource "pods"`)
	s.Start(deploy, Not(BeRunningWithAllPods().On(cluster))).Errs(`cannot list resource "pods"`)
	s.Expect(deploy).To(HaveStatusCondition("Available", "True").On(cluster))
}

func TestNoAccessToEventsAndLogsOnlyShortensTheMessage(t *testing.T) {
	s := stage.New(t)
	const probe = "Readiness probe failed: status 503"
	deploy, pods := s.Played("web", stage.Unready, stage.CrashLoop(7, 1))
	stage.Create(s, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Type: corev1.EventTypeWarning, Reason: "Unhealthy", Message: probe, LastTimestamp: metav1.Now(),
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: s.NS, Name: pods[0].Name, UID: pods[0].UID, FieldPath: "spec.containers{app}"},
	})
	least := roles.Documented(t, "allpods")
	restricted, explaining := account(s, least...), account(s, append(least, roles.Documented(t, "allpods-explain")...)...)
	running := BeRunningWithAllPods().Now()

	short := s.Fails(deploy, running.On(restricted), pods[0].Name, pods[1].Name, "exited 7")
	s.Expect(strings.ToLower(short)).NotTo(Or(ContainSubstring("probe failed"), ContainSubstring("forbidden")))
	s.Fails(deploy, running.On(explaining), probe)
	s.Start(deploy, HaveLogged(ContainSubstring("up")).On(restricted)).Errs(`cannot get resource "pods/log"`)
	s.Start(deploy, HavePodsFailingWith("FailedMount").Now().On(restricted)).Errs(`cannot list resource "events"`)
}

func TestRoleForACustomKind(t *testing.T) {
	s := stage.New(t)
	widget := newWidget(s, "web")
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{"", "example.io"}, Resources: []string{"pods", "widgets"}, Verbs: []string{"list", "watch"}},
		roles.Allow("get", "widgets/scale", "example.io"),
		{APIGroups: []string{"apps"}, Resources: []string{"replicasets"}, Verbs: []string{"list", "watch"}},
	}
	cluster := account(s, rules...)
	s.Expect(widget).To(BeRunningWithAllPods().On(cluster))
	tracking.Start(s, cluster, checker.TrackOptions{Resource: "widgets"}).Gives(tracking.Counts{Running: 1})

	s.Start(widget, BeRunningWithAllPods().On(account(s, rules[:2]...))).Errs(`cannot list resource "replicasets"`)
	s.Start(widget, BeRunningWithAllPods().On(account(s, rules[0], rules[2]))).Errs(`cannot get resource "widgets/scale"`)
}

func TestRoleForApply(t *testing.T) {
	s := stage.New(t)
	path := filepath.Join(t.TempDir(), "menu.yaml")
	s.Must(os.WriteFile(path, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: menu}}"), 0o600))
	create, patch := roles.Allow("create", "configmaps", ""), roles.Allow("patch", "configmaps", "")

	s.Expect(account(s, create).Apply(s.Ctx, s.NS, path)).To(MatchError(ContainSubstring(`cannot patch resource "configmaps"`)))
	s.Expect(account(s, patch).Apply(s.Ctx, s.NS, path)).To(MatchError(ContainSubstring("forbidden")))
	s.Must(account(s, create, patch).Apply(s.Ctx, s.NS, path))
	s.Expect(s.Exists(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "menu"}})).To(BeTrue())
}
