// NVML's description of the devices. Each has an NVLink to the next and to the previous one.
#include <nvml.h>

#include <atomic>
#include <cstdint>

#include "hardware.h"

namespace standin {

static std::atomic<int> users;

static int index_of(nvmlDevice_t device) {
    if (!users) violation("NVML is used while it is not initialized");
    return int(intptr_t(device)) - 1;
}

static nvmlReturn_t give_text(const char* text, char* out, unsigned length) {
    return unsigned(snprintf(out, length, "%s", text)) < length ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static nvmlReturn_t give(unsigned value, unsigned* out) { return *out = value, NVML_SUCCESS; }

static nvmlReturn_t give_pci(int device, nvmlPciInfo_t* pci) {
    *pci = {};
    pci->bus = pci_bus(device);
    snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci->bus);
    return NVML_SUCCESS;
}

static bool has_link(unsigned link) { return link < 2 && device_count() > 1 && has_peer_access(); }

}  // namespace standin

using namespace standin;

nvmlReturn_t nvmlInit() { return users++, NVML_SUCCESS; }

nvmlReturn_t nvmlShutdown() { return users ? users--, NVML_SUCCESS : NVML_ERROR_UNINITIALIZED; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned length) { return give_text("580.65.06", text, length); }

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) { return give(device_count(), count); }

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
    if (index >= unsigned(device_count())) return NVML_ERROR_INVALID_ARGUMENT;
    *device = nvmlDevice_t(intptr_t(index) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t, char* text, unsigned length) {
    return give_text(device_name, text, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned length) {
    return give_text(UuidText(index_of(device)).text, text, length);
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* pci) { return give_pci(index_of(device), pci); }

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    size_t used = device_bytes() / 64 * index_of(device);
    *memory = {memory->version, device_bytes(), 0, device_bytes() - used, used};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
    *rates = {unsigned(10 * index_of(device)), 0};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t, unsigned* celsius) {
    return give(30 + index_of(device), celsius);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
    return give(70'000 + 1000 * index_of(device), milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t, unsigned* milliwatts) { return give(700'000, milliwatts); }

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t, unsigned* generation) { return give(5, generation); }

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t, unsigned* lanes) { return give(16, lanes); }

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t, unsigned link, nvmlEnableState_t* state) {
    *state = NVML_FEATURE_ENABLED;
    return has_link(link) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo(nvmlDevice_t device, unsigned link, nvmlPciInfo_t* pci) {
    if (!has_link(link)) return NVML_ERROR_NOT_SUPPORTED;
    return give_pci((index_of(device) + (link ? device_count() - 1 : 1)) % device_count(), pci);
}
