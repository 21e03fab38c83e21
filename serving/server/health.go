package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcstatus "google.golang.org/grpc/status"
)

const (
	// livenessService is the name under which the health service always says SERVING, for a liveness probe.
	livenessService = "liveness"
	watchInterval   = 200 * time.Millisecond
)

// health is gRPC's health service. The empty name, and that of any service, stand for readiness.
type health struct {
	healthpb.UnimplementedHealthServer
	server  *grpc.Server
	handler *Handler
}

func registerHealth(server *grpc.Server, handler *Handler) {
	if !hasService(server, healthpb.Health_ServiceDesc.ServiceName) {
		healthpb.RegisterHealthServer(server, &health{server: server, handler: handler})
	}
}

func (h *health) statusOf(service string) healthpb.HealthCheckResponse_ServingStatus {
	switch {
	case service == livenessService:
		return healthpb.HealthCheckResponse_SERVING
	case service != "" && !hasService(h.server, service):
		return healthpb.HealthCheckResponse_SERVICE_UNKNOWN
	case h.handler.Ready():
		return healthpb.HealthCheckResponse_SERVING
	default:
		return healthpb.HealthCheckResponse_NOT_SERVING
	}
}

func (h *health) Check(_ context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	current := h.statusOf(request.GetService())
	if current == healthpb.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, grpcstatus.Error(codes.NotFound, "unknown service")
	}
	return &healthpb.HealthCheckResponse{Status: current}, nil
}

// Watch ends once it has told of the draining, because an open stream would hold up the server's shutdown.
func (h *health) Watch(request *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	sent := healthpb.HealthCheckResponse_UNKNOWN
	for {
		isDraining := h.handler.isDraining.Load()
		if current := h.statusOf(request.GetService()); current != sent {
			sent = current
			if err := stream.Send(&healthpb.HealthCheckResponse{Status: current}); err != nil {
				return err
			}
		}
		if isDraining {
			return grpcstatus.Error(codes.Unavailable, "the server is shutting down")
		}
		select {
		case <-time.After(watchInterval):
		case <-stream.Context().Done():
			return grpcstatus.FromContextError(stream.Context().Err()).Err()
		}
	}
}
