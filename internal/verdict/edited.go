package verdict

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file tells whether a ready pod has caught up with an edit of its own spec.

func unobservedEdit(pod *corev1.Pod) string {
	if observed := pod.Status.ObservedGeneration; observed == 0 || observed >= pod.Generation {
		return ""
	}
	return fmt.Sprintf("the kubelet has not seen generation %d of pod %s", pod.Generation, pod.Name)
}

// oldImage describes a container that still runs the image that it had before an edit. The kubelet reports the new
// generation as observed before it has the image. The names alone cannot tell, since a runtime may report any tag
// of an image, so the container must also be older than the edit.
func oldImage(pod *corev1.Pod) string {
	if pod.Generation == 1 {
		return ""
	}
	for status := range containerStatuses(pod) {
		image := ContainerNamed(pod, status.Name).Image
		if status.State.Running == nil || runsImage(status, image) {
			continue
		}
		edited, started := imageWritten(pod), status.State.Running.StartedAt.Time
		// Before Kubernetes 1.33 a pod has no generation, and only the time shows that there was an edit.
		wasEdited := pod.Generation > 1 && !wasResizedOrDebugged(pod) || edited.After(pod.CreationTimestamp.Time)
		// To change its image a container is restarted.
		predatesEdit := started.Before(edited) || status.RestartCount == 0 && started.Equal(edited)
		if wasEdited && predatesEdit {
			return fmt.Sprintf("container %q still runs image %q, not %q", status.Name, status.Image, image)
		}
	}
	return ""
}

// runsImage allows for the registry and the tag that a runtime fills in.
func runsImage(status *corev1.ContainerStatus, image string) bool {
	if _, digest, pinned := strings.Cut(image, "@"); pinned && strings.HasSuffix(status.ImageID, digest) {
		return true
	}
	running := filledInRegistry.ReplaceAllString(status.Image, "")
	image = filledInRegistry.ReplaceAllString(image, "")
	return running == "" || running == image || running == image+":latest"
}

var filledInRegistry = regexp.MustCompile(`^(docker\.io/(library/)?|localhost/)`)

// wasResizedOrDebugged reports whether something other than an image has raised the pod's generation.
func wasResizedOrDebugged(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "resize" || entry.Subresource == "ephemeralcontainers"
	})
}

// imageWritten returns the latest write by any manager of an image in the pod's spec.
func imageWritten(pod *corev1.Pod) time.Time {
	var latest time.Time
	for _, entry := range pod.ManagedFields {
		ownsImage := entry.Subresource == "" && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:image"`))
		if ownsImage && entry.Time != nil && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}
	return latest
}
