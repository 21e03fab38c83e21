package tfserving

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorjson"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
)

// REST serves the paths under /v1/.
func (a *API) REST() http.Handler { return a.gate.Handler(protocol, a.route) }

func (a *API) route(x *transport.Exchange) error {
	spec, action, ok := parsePath(x.Request.URL.EscapedPath())
	switch route := x.Request.Method + " " + action; {
	case !ok:
	case route == "GET ":
		response, err := a.status(spec)
		if err != nil {
			return err
		}
		return x.ReplyJSON(http.StatusOK, response)
	case route == "GET /metadata":
		return a.restMetadata(x, spec)
	case route == "POST :predict":
		return a.inferOverREST(x, spec, "predict", restPredict)
	case route == "POST :classify":
		return a.inferOverREST(x, spec, "classify", a.restClassify)
	case route == "POST :regress":
		return a.inferOverREST(x, spec, "regress", a.restRegress)
	}
	return status.Errorf(status.InvalidArgument, "Malformed request: %s %s", x.Request.Method, x.Request.URL.EscapedPath())
}

// parsePath reads /v1/models/NAME, then perhaps /versions/N or /labels/L, and then perhaps an action: "/metadata",
// or a verb such as ":predict".
func parsePath(path string) (spec serving.Spec, action string, ok bool) {
	if colon := strings.LastIndexByte(path, ':'); colon >= 0 {
		action = strings.ToLower(path[colon:])
		path = path[:colon]
	}
	segments := transport.Segments(path)
	if len(segments) < 3 || !strings.EqualFold(segments[1], "models") || segments[2] == "" {
		return spec, "", false
	}
	spec.Name = segments[2]
	rest := segments[3:]
	if len(rest) >= 2 {
		number, err := strconv.ParseUint(rest[1], 10, 63)
		switch {
		case strings.EqualFold(rest[0], "versions") && err == nil:
			spec.Version = new(int64(number))
		case strings.EqualFold(rest[0], "labels") && rest[1] != "":
			spec.Label = rest[1]
		default:
			return spec, "", false
		}
		rest = rest[2:]
	}
	if len(rest) == 1 && action == "" && strings.EqualFold(rest[0], "metadata") {
		return spec, "/metadata", true
	}
	return spec, action, len(rest) == 0
}

func (a *API) restMetadata(x *transport.Exchange, spec serving.Spec) error {
	version, signatures, err := a.metadata(spec)
	if err != nil {
		return err
	}
	versionText, versionErr := transport.ProtoJSON(version)
	signaturesText, signaturesErr := transport.ProtoJSON(signatures)
	if err := cmp.Or(versionErr, signaturesErr); err != nil {
		return err
	}
	x.Reply(http.StatusOK, fmt.Appendf(nil, `{"model_spec":%s,"metadata":{%q:%s}}`+"\n", versionText, signaturesField, signaturesText))
	return nil
}

// document is the members of a request's body. The values that depend on the signature have not been read yet.
type document struct {
	signature                            string
	instances, inputs, examples, context *tensorjson.Scanner
	lease                                *budget.Lease
}

func readDocument(body []byte, lease *budget.Lease) (*document, error) {
	d := &document{lease: lease}
	s := tensorjson.NewScanner(body)
	for key := range s.Members() {
		var member **tensorjson.Scanner
		switch key {
		case "instances":
			member = &d.instances
		case "inputs":
			member = &d.inputs
		case "examples":
			member = &d.examples
		case "context":
			member = &d.context
		case "signature_name":
			if s.Peek() != tensorjson.String {
				s.Failf("'signature_name' key must be a string value.")
			}
			d.signature = s.Text()
			continue
		default:
			s.Skip()
			continue
		}
		if *member != nil {
			s.Failf("the key %q is there twice", key)
		}
		*member = s.Defer()
	}
	return d, s.End()
}

func (a *API) inferOverREST(x *transport.Exchange, spec serving.Spec, name string, answer func(*call, *document) ([]byte, error)) error {
	body, err := x.ReadBody()
	if err != nil {
		a.metrics.countRequest(a.knownName(spec.Name), err)
		return err
	}
	ctx, cancel := x.CallContext()
	defer cancel()
	var reply []byte
	err = a.infer(ctx, method{name, "REST"}, time.Now(), spec, func(c *call) error {
		d, err := readDocument(body, x.Lease)
		if err == nil {
			reply, err = answer(c, d)
		}
		return err
	})
	if err != nil {
		return err
	}
	x.Reply(http.StatusOK, reply)
	return nil
}
