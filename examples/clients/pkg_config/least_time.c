/* The least time of a 4096³ product, here or on the machine that is named: least_time fp16 a100 */
#include <roofline/roofline.h>
#include <stdio.h>

int main(int count, char** words) {
  const double n = 4096;
  const char* dtype = count > 1 ? words[1] : "fp32";
  const RooflineOptions options = {.machine = count > 2 ? words[2] : NULL};
  const RooflineAmount ops = {dtype, 2 * n * n * n};
  const RooflineAmount bytes = {"dram", 12 * n * n};
  const RooflineWork work = {&ops, 1, &bytes, 1};
  RooflineMachine* machine = NULL;
  const RooflineRoof* roof = NULL;
  double seconds = 0;

  const bool failed = roofline_open(&options, &machine) != ROOFLINE_OK ||
                      roofline_compute_roof(machine, dtype, NULL, &roof) != ROOFLINE_OK ||
                      roofline_min_time(machine, &work, NULL, &seconds) != ROOFLINE_OK;
  if (failed) {
    (void)fprintf(stderr, "%s\n", roofline_last_error());
  } else {
    printf("%.4g ms at least; %s peaks at %.4g Gop/s (%s)\n", seconds * 1e3, roof->label,
           roof->per_second / 1e9, roof->origin);
  }
  roofline_close(machine);
  return failed;
}
