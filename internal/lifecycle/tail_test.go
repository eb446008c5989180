package lifecycle

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheErrorOfKubeadmIsQuotedAndNotItsStack(t *testing.T) {
	stack := strings.Repeat("example.io/app/workflow.(*Runner).Run\n\texample.io/app/workflow/runner.go:236\n", 15) + "runtime.goexit\n\truntime/asm_amd64.s:1695\n"
	output := strings.Repeat("I0102 03:04:05.1 1 client.go:4] polling\n", 50) + "\t[ERROR Port-6443]: it is in use\n" +
		"the kubelet is not healthy\n" + stack + "error execution phase wait-control-plane\n" + stack
	NewWithT(t).Expect(Tail([]byte(output))).To(Equal(
		"\n  | [ERROR Port-6443]: it is in use\n  | the kubelet is not healthy\n  | error execution phase wait-control-plane"))
}
