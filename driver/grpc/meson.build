driver_grpc = driver
