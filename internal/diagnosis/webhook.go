package diagnosis

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// webhookCall is how the API server says that it could not reach the Service of an admission or conversion webhook.
var webhookCall = regexp.MustCompile(`webhook.*Post "https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc[:/]`)

// WebhookFault returns the trouble of a pod behind a webhook that a message says could not be called.
func WebhookFault(ctx context.Context, c *podcache.Cluster, message string) (fault workload.Cause, found bool) {
	pod, _, found := webhookPod(ctx, c, message)
	if !found {
		return fault, false
	}
	fault = FaultOf(ctx, c, pod)
	fault.Message = "the operator behind the webhook is failing: " + fault.Message
	return fault, true
}

// FaultOf returns the cause of an operator's pod, with its log, as a problem of what depends on it.
func FaultOf(ctx context.Context, c *podcache.Cluster, pod workload.PodState) workload.Cause {
	explained := []workload.PodState{pod}
	AddLogsAndHints(ctx, c, explained)
	fault := explained[0].Cause
	fault.Reason, fault.Message = verdict.OperatorFailing, fmt.Sprintf("pod %s/%s %s: %s", pod.Namespace, pod.Name, fault.Reason, fault.Message)
	return fault
}

// webhookPod finds a pod in trouble behind the webhook of a message, and reports whether all there are in a crash loop.
func webhookPod(ctx context.Context, c *podcache.Cluster, message string) (troubled workload.PodState, looping, found bool) {
	call := webhookCall.FindStringSubmatch(message)
	if call == nil {
		return troubled, false, false
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	name, namespace := call[1], call[2]
	service, err := c.Client().CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || len(service.Spec.Selector) == 0 {
		return troubled, false, false
	}
	pods, err := c.Client().CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()})
	if err != nil {
		return troubled, false, false
	}
	looping = true
	for i := range pods.Items {
		pod := verdict.Diagnose(&pods.Items[i], nil, nil)
		if verdict.OutlookOf(pod) >= verdict.Stuck {
			troubled, found = pod, true
		}
		// A pod that is starting may be the mended one.
		looping = looping && (verdict.Looping(pod.Cause) || pod.Standing == workload.Terminating || pod.Standing == workload.Finished)
	}
	return troubled, looping, found
}

// A WebhookBlame watches one call that retries while a webhook cannot be reached. One goroutine owns it.
type WebhookBlame struct {
	ctx     context.Context
	cluster *podcache.Cluster
	// looked is the time of the last look, and since that of the first of those in a row that found trouble.
	looked, since time.Time
	gaveUp        bool
}

const (
	webhookLookEvery = 3 * time.Second
	// webhookPatience is how long a crash loop is borne, as in a wait.
	webhookPatience = 45 * time.Second
)

// NewWebhookBlame returns a WebhookBlame whose requests end with ctx.
func NewWebhookBlame(ctx context.Context, cluster *podcache.Cluster) *WebhookBlame {
	return &WebhookBlame{ctx: conn.Quiet(ctx), cluster: cluster}
}

// MayHeal is asked about each error that would be retried. It reports false for a webhook whose pods are in a crash loop.
func (b *WebhookBlame) MayHeal(err error) bool {
	if time.Since(b.looked) < webhookLookEvery {
		return true
	}
	b.looked = time.Now()
	_, looping, found := webhookPod(b.ctx, b.cluster, err.Error())
	if !found {
		b.since = time.Time{}
		return true
	}
	b.since = cmp.Or(b.since, b.looked)
	b.gaveUp = looping && b.looked.Sub(b.since) >= webhookPatience
	return !b.gaveUp
}

// Explain puts the trouble of the webhook's pods, if there is any, before the call's last error.
func (b *WebhookBlame) Explain(err error) error {
	if err == nil {
		return nil
	}
	fault, found := WebhookFault(context.WithoutCancel(b.ctx), b.cluster, err.Error())
	if !found {
		return err
	}
	if b.gaveUp {
		fault.Message = "gave up: " + fault.Message
	}
	return fmt.Errorf("%s\n%w", strings.TrimSpace(workload.State{Problems: []workload.Cause{fault}}.Details()), err)
}
