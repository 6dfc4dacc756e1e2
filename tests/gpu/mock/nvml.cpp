// The little of NVML that perfgate reads. Its header comes with no wheel.

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* /*bus*/, void** card) {
  static int only_card = 0;
  *card = &only_card;
  return 0;
}

int nvmlDeviceGetEnforcedPowerLimit(void* /*card*/, unsigned* milliwatts) {
  *milliwatts = 700'000;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
