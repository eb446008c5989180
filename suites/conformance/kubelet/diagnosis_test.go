package kubelet_test

import (
	"cmp"
	"os"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/goimage"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/testapp"
)

func needsSecret(c *corev1.Container) {
	c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "key"}}}}
}

func TestEachPodThatIsNotReadyHasItsCause(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pod   fixture.Option
		words []string
	}{
		"OOM kill":       {fixture.UseMemory(200, 32), []string{"OOMKilled"}},
		"invalid image":  {fixture.Image("Not/An:Image:Name"), []string{"InvalidImageName", "gave up"}},
		"missing Secret": {fixture.App(needsSecret), []string{`secret "key" not found`}},
		"missing ConfigMap volume": {
			fixture.Mount("settings", corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
				LocalObjectReference: corev1.LocalObjectReference{Name: "settings"},
			}}),
			[]string{`configmap "settings" not found`},
		},
		"missing claim": {
			fixture.Mount("data", corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}),
			[]string{`persistentvolumeclaim "data" not found`},
		},
		"missing command": {fixture.App(func(c *corev1.Container) { c.Command = []string{"/typo"} }), []string{"/typo", "no such file"}},
		"readiness probe": {fixture.Unready(), []string{"Readiness probe failed", "503"}},
		"startup probe": {
			fixture.App(func(c *corev1.Container) {
				c.StartupProbe = &corev1.Probe{
					ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(9)}}, FailureThreshold: 100, PeriodSeconds: 2,
				}
			}),
			[]string{"Startup probe failed", "connection refused"},
		},
		"liveness probe": {
			fixture.Options(fixture.Unready(), fixture.App(func(c *corev1.Container) { c.LivenessProbe = c.ReadinessProbe })),
			[]string{"Liveness probe failed"},
		},
		"too large": {
			fixture.App(func(c *corev1.Container) {
				c.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000")}
			}),
			[]string{"Unschedulable", "Insufficient cpu"},
		},
		"init container": {fixture.Init("migrate", "-print=no such table", "-exit=3"), []string{"init", `"migrate"`, "exited 3", "no such table"}},
		"endless init":   {fixture.Init("migrate"), []string{"init", `"migrate"`}},
		"sidecar":        {fixture.Sidecar("proxy", "-print=no upstream", "-exit=4"), []string{`"proxy"`, "exited 4", "no upstream"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			deploy := stage.Create(s, fixture.Deployment("web", 1, c.pod))
			s.Fails(deploy, BeRunningWithAllPods().Within(2*brief), c.words...)
		})
	}
}

func TestAnImageThatIsOnlyOnTheHostGetsAHint(t *testing.T) {
	s := stage.New(t)
	image, engine := "localhost:1/only-on-host:"+s.NS, containerEngine()
	archive, err := goimage.Build(s.Ctx, testapp.Package, image)
	s.Must(err)
	t.Cleanup(func() { s.Must(os.Remove(archive)) })
	run := func(args ...string) {
		out, err := exec.Command(engine, args...).CombinedOutput()
		s.Expect(err).NotTo(HaveOccurred(), "%s", out)
	}
	run("load", "--input", archive)
	t.Cleanup(func() { run("rmi", image) })

	const hint = "Images"
	s.Fails(stage.Create(s, fixture.Deployment("web", 1, fixture.Image(image))), BeRunningWithAllPods().Within(brief), image, hint)
	nowhere := stage.Create(s, fixture.Deployment("other", 1, fixture.Image(fixture.MissingImage)))
	s.Expect(s.Fails(nowhere, BeRunningWithAllPods().Within(brief), "pull")).NotTo(ContainSubstring(hint))
}

// containerEngine returns the program that kind uses.
func containerEngine() string {
	detected := "podman"
	if _, err := exec.LookPath("docker"); err == nil {
		detected = "docker"
	}
	return cmp.Or(os.Getenv("KIND_EXPERIMENTAL_PROVIDER"), detected)
}

func TestAFailedJobShowsItsDeletedPodsLastState(t *testing.T) {
	s := stage.New(t)
	job := fixture.Job("task", fixture.Exit(1), func(t *corev1.PodTemplateSpec) { t.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
	job.Spec.BackoffLimit = ptr.To[int32](1)
	s.Start(stage.Create(s, job), CompleteWithin(time.Hour)).Fails("BackoffLimitExceeded", "task-", "exited 1")
}

func TestAJobThatExitsAtOnceIsCompleteAndNotRunning(t *testing.T) {
	s := stage.New(t)
	job := stage.Create(s, fixture.Job("task", fixture.Print("42 rows"), fixture.Exit(0)))
	s.Expect(job).To(CompleteWithin(ample))
	s.Start(job, BeRunningWithAllPods()).Fails("CompleteWithin")
	s.Expect(job).To(HaveLogged(Equal("42 rows\n")))
}
