# Builds each library's folder into $(OUT)/lib. tests/setup.sh gives OUT and WHEELS.

soname.cuda := libcuda.so.1
soname.nvrtc := libnvrtc.so.13
soname.nvjitlink := libnvJitLink.so.13
soname.cublas := libcublas.so.13
soname.nvml := libnvidia-ml.so.1
soname.nccl := libnccl.so.2
soname.nvshmem := libnvshmem_host.so.3

FOLDERS := $(sort $(patsubst %/,%,$(dir $(wildcard */*.cc))))
DRIVER := $(OUT)/lib/$(soname.cuda)
DEVICE_HEADERS := $(shell find device -type f 2>/dev/null)

# Fortified builds refuse the jumps between stacks that kernels' threads are made of.
CXXFLAGS := -std=c++20 -Wall -Wextra -Wno-unused-parameter -fPIC -pthread -U_FORTIFY_SOURCE \
	-Iinclude $(foreach wheel,cu13 nccl nvshmem,-isystem $(WHEELS)/nvidia/$(wheel)/include) \
	-isystem $(WHEELS)/nvidia/cu13/include/cccl
flags.cuda := -O1
flags.cublas := -O1

all: $(foreach folder,$(FOLDERS),$(OUT)/lib/$(soname.$(folder))) $(OUT)/device $(OUT)/include

# A library is one translation unit, because the headers take longer to compile than its code.
# It is never unloaded, because its threads outlive the calls that start them.
define library
$(OUT)/lib/$(soname.$1): $(wildcard $1/* include/* device/kernel_abi.h) | $(if $(filter cuda,$1),,$(DRIVER))
	mkdir -p $$(@D)
	printf '#include "%s"\n' $(sort $(wildcard $1/*.cc)) | $(CXX) $(CXXFLAGS) $(flags.$1) -shared \
		-x c++ - -x none $(if $(filter cuda,$1),,$(DRIVER)) -ldl -lrt \
		-Wl,-soname,$(soname.$1),-rpath,'$$$$ORIGIN',-z,nodelete,-z,defs -o $$@.new
	mv $$@.new $$@
endef
$(foreach folder,$(FOLDERS),$(eval $(call library,$(folder))))

# What meshell has cached of its kernels was built with the former headers and compiler.
$(OUT)/device: $(DEVICE_HEADERS) $(wildcard nvrtc/*)
	rm -rf $@ $(OUT)/cache
	mkdir -p $@
	$(if $(DEVICE_HEADERS),cp -R device/. $@)

# NVSHMEM's headers and device library lie where an installation has them.
$(OUT)/include: $(shell find nvshmem/include -type f) | $(DRIVER)
	rm -rf $@
	cp -R nvshmem/include $@
	printf '!<arch>\n' >$(OUT)/lib/libnvshmem_device.a
