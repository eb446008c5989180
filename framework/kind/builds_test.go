package kind

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestWhichPodsAreOutdated(t *testing.T) {
	const name, podmans = "docker.io/library/app:dev", "localhost/app:dev"
	now := map[string]string{
		name: "new manifest", podmans: "new manifest", "new": "new manifest", "import@new": "new manifest",
		"old": "old manifest", "import@old": "old manifest", "docker.io/library/other:1": "other manifest",
	}
	b := newBuilds([]image{{source: "app:dev", tags: tags{name: "new"}}}, []*imageStore{
		{node: "just loaded", manifests: now, before: map[string]string{name: "old manifest"}},
		{node: "first load", manifests: now},
		{node: "loaded earlier", manifests: now, before: now},
	})
	for _, test := range []struct {
		node, image, imageID string
		want                 bool
	}{
		{"just loaded", "app:dev", "old", true},
		{"just loaded", "app:dev", "", true},
		{"just loaded", "app:dev", "new", false},
		{"just loaded", "other:1", "old", false},
		{"first load", "app:dev", "", false},
		{"loaded earlier", "app:dev", "", false},
		{"loaded earlier", name, "old", true},
		{"loaded earlier", podmans, "old", true},
		{"loaded earlier", "app:dev", "import@old", true},
		{"loaded earlier", "app:dev", "removed since", true},
		{"loaded earlier", "app:dev", "import@new", false},
		{"", "app:dev", "", false},
	} {
		containers := []corev1.Container{{Name: "app", Image: test.image}}
		statuses := []corev1.ContainerStatus{{Name: "app", ImageID: test.imageID}}
		for _, pod := range []*corev1.Pod{
			{Spec: corev1.PodSpec{NodeName: test.node, Containers: containers}, Status: corev1.PodStatus{ContainerStatuses: statuses}},
			{Spec: corev1.PodSpec{NodeName: test.node, InitContainers: containers}, Status: corev1.PodStatus{InitContainerStatuses: statuses}},
		} {
			NewWithT(t).Expect(b.outdated(pod)).To(Equal(test.want), "%+v", test)
		}
	}
}
