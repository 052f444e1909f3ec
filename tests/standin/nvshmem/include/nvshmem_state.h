// What nvshmemx_cumodule_init writes into a module. All zeros until then.
#pragma once

struct StandinNvshmemState {
    int pe, pes;
    // From a symmetric object to the same one on the next PE.
    long heap_bytes;
    // How many barriers each PE has entered.
    unsigned long* arrivals;
};
