#pragma once

extern "C" {
double e2e_divide(int times);
int e2e_work();
bool e2e_open(const char* library);
}
