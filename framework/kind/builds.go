package kind

// This file tells which pods run an older build of a loaded image. Kubernetes does not restart a pod when its image's
// name is given to another build. The answer comes from each pod's status and its node's images, and not from what this
// run has loaded, so it also holds after a run that was killed half-way, and after `kind load`.

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// builds is the loaded images, as the nodes have them now.
type builds struct {
	loaded tags
	nodes  map[string]*imageStore
}

func newBuilds(images []image, stores []*imageStore) builds {
	b := builds{loaded: tags{}, nodes: map[string]*imageStore{}}
	for _, img := range images {
		maps.Copy(b.loaded, img.tags)
		if img.archive == "" {
			b.loaded[fullName("localhost/"+img.source)] = "" // Podman's name for it
		}
	}
	for _, s := range stores {
		b.nodes[s.node] = s
	}
	return b
}

// usedBy reports whether a container of spec names a loaded image.
func (b builds) usedBy(spec corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(container corev1.Container) bool {
		_, loaded := b.loaded[fullName(container.Image)]
		return loaded
	})
}

// outdated reports whether a container of pod runs an older build, or ran one, as an init container may have.
func (b builds) outdated(pod *corev1.Pod) bool {
	running := map[string]string{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		running[status.Name] = status.ImageID
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if b.isOld(pod.Spec.NodeName, container.Image, running[container.Name]) {
			return true
		}
	}
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Image != nil && b.isOld(pod.Spec.NodeName, volume.Image.Reference, "")
	})
}

// isOld reports whether imageID, from a pod's status, is another build than the one that the node has under that name.
func (b builds) isOld(nodeName, name, imageID string) bool {
	name = fullName(name)
	id, loaded := b.loaded[name]
	node := b.nodes[nodeName]
	if !loaded || node == nil || node.manifests[name] == "" {
		return false
	}
	if imageID == "" {
		// A status lags behind its container, which may have started just before this load.
		return node.before[name] != "" && node.before[name] != node.manifests[name]
	}
	return imageID != id && node.manifests[imageID] != node.manifests[name]
}
