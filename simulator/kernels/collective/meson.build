kernel_sources += files('exchange.c', 'ragged.c', 'shards.c', 'team.c')
