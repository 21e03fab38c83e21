package transport

import (
	"bytes"
	"context"
	"encoding/binary"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // Clients may compress.
	"google.golang.org/grpc/mem"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/status"
)

// Service gathers the methods of a gRPC service, which has the protocol's name and our own message types.
type Service struct {
	gate        *Gate
	protocol    string
	description grpc.ServiceDesc
}

// NewService returns a service with no methods yet.
func (g *Gate) NewService(protocol, name string) *Service {
	return &Service{gate: g, protocol: protocol, description: grpc.ServiceDesc{ServiceName: name}}
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) { server.RegisterService(&s.description, nil) }

// message is a pointer to a generated type.
type message[T any] interface {
	*T
	proto.Message
}

// AddMethod adds a unary method whose requests count against the budget.
func AddMethod[In any, Request message[In], Response proto.Message](
	s *Service, name string, handle func(context.Context, Request, *budget.Lease) (Response, error),
) {
	addMethod(s, s.gate, name, handle)
}

// maxQueryBytes bounds a request that asks only about the server.
const maxQueryBytes = 16 << 10

// AddQuery adds a unary method whose requests are small. They are answered even when the budget is spent, so that
// an overloaded server does not look dead.
func AddQuery[In any, Request message[In], Response proto.Message](s *Service, name string, handle func(Request) (Response, error)) {
	apart := *s.gate
	apart.MaxRequestBytes = maxQueryBytes
	apart.Budget = budget.New(1024 * requestOverhead)
	addMethod(s, &apart, name, func(_ context.Context, request Request, _ *budget.Lease) (Response, error) { return handle(request) })
}

func addMethod[In any, Request message[In], Response proto.Message](
	s *Service, gate *Gate, name string, handle func(context.Context, Request, *budget.Lease) (Response, error),
) {
	info := &grpc.UnaryServerInfo{FullMethod: "/" + s.description.ServiceName + "/" + name}
	handler := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		lease := gate.Budget.Lease()
		defer lease.Release()
		request := Request(new(In))
		if err := gate.receive(ctx, decode, request, lease); err != nil {
			return nil, s.finish(info, err)
		}
		answer := func(ctx context.Context, request any) (any, error) {
			var response Response
			err := gate.guard(func() (err error) {
				response, err = handle(ctx, request.(Request), lease)
				return err
			})
			return response, s.finish(info, err)
		}
		if intercept != nil {
			return intercept(ctx, request, info, answer)
		}
		return answer(ctx, request)
	}
	s.description.Methods = append(s.description.Methods, grpc.MethodDesc{MethodName: name, Handler: handler})
}

// finish records a reply, and gives its error gRPC's form. TensorFlow's codes are gRPC's.
func (s *Service) finish(info *grpc.UnaryServerInfo, err error) error {
	s.gate.record(s.protocol, "grpc", info.FullMethod, err)
	if err == nil {
		return nil
	}
	return grpcstatus.Error(codes.Code(status.CodeOf(err)), Message(err))
}

// rawStream is what grpc-go's stream offers beyond its documented interface. Its own way to receive takes a whole
// message before it tells the size, and waits for ever. That leaves no way to bound the bytes in flight or to
// drop a slow client, so we read the message ourselves. TestGRPCLimits fails if a new grpc-go changes these methods.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
	WriteStatus(*grpcstatus.Status) error
}

func (g *Gate) receive(ctx context.Context, decode func(any) error, request proto.Message, lease *budget.Lease) error {
	stream, isRaw := grpc.ServerTransportStreamFromContext(ctx).(rawStream)
	if !isRaw { // The host has wrapped the stream, so its server's own limits apply.
		if err := decode(request); err != nil {
			return fromGRPC(err)
		}
		return lease.Admit(proto.Size(request) + requestOverhead)
	}
	timer := time.AfterFunc(g.ClientTimeout, func() {
		_ = stream.WriteStatus(grpcstatus.New(codes.DeadlineExceeded, errSlowClient.Error())) // That also ends the read.
	})
	data, err := g.readMessage(stream, lease)
	if !timer.Stop() {
		return status.Errorf(status.DeadlineExceeded, "%w", errSlowClient)
	}
	if err != nil {
		return fromGRPC(err)
	}
	return Unmarshal(data, request, lease)
}

func fromGRPC(err error) error {
	if s, ok := grpcstatus.FromError(err); ok {
		return status.Errorf(status.Code(s.Code()), "%s", s.Message())
	}
	return blameClient(err, "reading the message")
}

func (g *Gate) readMessage(stream rawStream, lease *budget.Lease) ([]byte, error) {
	var header [5]byte // whether the message is compressed, and its length
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		return nil, err
	}
	data, err := g.readAll(streamReader{stream}, int64(binary.BigEndian.Uint32(header[1:])), "the message", lease)
	if err != nil || header[0] == 0 {
		return data, err
	}
	compressor := encoding.GetCompressor(stream.RecvCompress())
	if compressor == nil {
		return nil, status.Errorf(status.InvalidArgument, "the message is compressed, but no grpc-encoding says how")
	}
	decompressor, err := compressor.Decompress(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return g.readAll(decompressor, -1, "the decompressed message", lease)
}

// streamReader waits until it can fill the buffer that it is given.
type streamReader struct{ stream rawStream }

func (r streamReader) Read(buffer []byte) (int, error) {
	frames, err := r.stream.Read(len(buffer))
	defer frames.Free()
	return frames.CopyTo(buffer), err
}
