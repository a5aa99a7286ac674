// Asks Linux about this machine.
#include "driver/cpu_info.h"

#include <sys/sysinfo.h>

CpuInfo *cpu_info_read(Arena *arena) {
  struct sysinfo system = {0};
  sysinfo(&system);
  CpuInfo *cpu = message_new(arena, &cpu_info__descriptor);
  cpu->num_cpu_cores = get_nprocs();
  cpu->cpu_load_average_1min = (float)system.loads[0] / (1 << SI_LOAD_SHIFT);
  cpu->ram_bytes_total = (int64_t)system.totalram * system.mem_unit;
  cpu->ram_bytes_available = (int64_t)system.freeram * system.mem_unit;
  return cpu;
}
