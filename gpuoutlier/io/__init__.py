"""Files to arrays and back. Importing these modules needs rasterio and Pillow."""
