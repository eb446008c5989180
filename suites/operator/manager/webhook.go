package main

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/cert"

	"github.com/allpods/allpods/suites/operator/api"
)

var webhookConfigs = schema.GroupVersionResource{
	Group: "admissionregistration.k8s.io", Version: "v1", Resource: "validatingwebhookconfigurations",
}

// serveWebhook makes a certificate, tells the API server to trust it, and serves until ctx ends.
func serveWebhook(ctx context.Context, client dynamic.Interface) error {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("operator.website-system.svc", nil, nil)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": %q}]`,
		base64.StdEncoding.EncodeToString(certPEM))
	if _, err := client.Resource(webhookConfigs).Patch(ctx, "websites", types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	server := &http.Server{
		Addr: ":8443", Handler: http.HandlerFunc(review), ReadHeaderTimeout: 10 * time.Second,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServeTLS("", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Close()
	}
}

func review(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "want an AdmissionReview", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if err := validate(review.Request.Object.Raw); err != nil {
		review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: err.Error()}
	}
	review.Request = nil
	if err := json.NewEncoder(w).Encode(review); err != nil {
		log.Printf("answering a review: %v", err)
	}
}

func validate(object []byte) error {
	var site api.Website
	if err := json.Unmarshal(object, &site); err != nil {
		return err
	}
	if strings.TrimSpace(site.Spec.Greeting) == "" {
		return errors.New("a website needs a greeting")
	}
	return nil
}
