package main

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/allpods/allpods/suites/operator/api"
)

const websiteLabel = "demo.allpods.dev/website"

func deploymentFor(site *api.Website) *appsv1.Deployment {
	labels := map[string]string{websiteLabel: site.Name}
	none := intstr.FromInt32(0)
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{
			Name: site.Name, Namespace: site.Namespace, Labels: labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(site, site.GroupVersionKind())},
		},
		Spec: appsv1.DeploymentSpec{
			Replicas: &site.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: &none}},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{
					Name: "web", Image: site.Spec.Image, Args: []string{"-print=" + site.Spec.Greeting},
					ReadinessProbe: &corev1.Probe{
						ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(8080)}},
						PeriodSeconds: 1, TimeoutSeconds: 5,
					},
				}}},
			},
		},
	}
}

func updateStatus(site *api.Website, deployment *appsv1.Deployment) {
	status, want := deployment.Status, site.Spec.Replicas
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "RollingOut", ObservedGeneration: site.Generation}
	if status.ObservedGeneration == deployment.Generation &&
		status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want {
		ready.Status, ready.Reason = metav1.ConditionTrue, "Serving"
	}
	site.Status.ObservedGeneration, site.Status.Replicas = site.Generation, status.Replicas
	meta.SetStatusCondition(&site.Status.Conditions, ready)
}
